// Strings of similar length, packed as the match masks that the SIMD edit kernel reads.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dbl/simd/edit_kernel.hpp"

namespace dbl::detail {

/// A one-byte code for each symbol, which bounds the size of the masks. If there are too many
/// symbols, the rare ones share codes, and a distance between codes is only a lower bound.
class Alphabet {
 public:
  Alphabet(const Strings& strings, const Execution& execution) {
    std::vector<std::pair<std::size_t, std::uint32_t>> by_count = count_symbols(strings, execution);
    std::vector<std::uint32_t> symbols(by_count.size());
    for (std::size_t i = 0; i < symbols.size(); ++i) symbols[i] = by_count[i].second;
    slots_.assign(symbols);
    std::sort(by_count.rbegin(), by_count.rend());
    size_ = std::min<std::size_t>(by_count.size() + 1, 256);
    first_shared_ = by_count.size() < 256 ? 256 : 128;
    codes_.assign(slots_.count(), 0);  // code 0 matches nothing
    for (std::size_t code = 1; code <= by_count.size(); ++code) {
      codes_[slots_(by_count[code - 1].second)] =
          static_cast<std::uint8_t>(code < 256 ? code : 128 + code % 128);
    }
  }

  std::size_t size() const { return size_; }
  std::uint8_t code(std::uint32_t symbol) const { return codes_[slots_(symbol)]; }
  bool is_shared(std::uint8_t code) const { return code >= first_shared_; }

 private:
  static std::vector<std::pair<std::size_t, std::uint32_t>> count_symbols(
      const Strings& strings, const Execution& execution) {
    std::array<std::size_t, 256> narrow{};
    std::unordered_map<std::uint32_t, std::size_t> wide;
    const std::uint32_t* const symbols = strings.symbols + strings.offsets[0];
    const auto total =
        static_cast<std::size_t>(strings.offsets[strings.size()] - strings.offsets[0]);
    parallel_for(execution.serial(), total, 65536, [&](std::size_t i) {
      ++(symbols[i] < narrow.size() ? narrow[symbols[i]] : wide[symbols[i]]);
    });
    std::vector<std::pair<std::size_t, std::uint32_t>> counts;
    for (std::uint32_t symbol = 0; symbol < narrow.size(); ++symbol) {
      if (narrow[symbol] > 0) counts.emplace_back(narrow[symbol], symbol);
    }
    for (const auto& [symbol, count] : wide) counts.emplace_back(count, symbol);
    return counts;
  }

  SymbolCodes slots_;
  std::vector<std::uint8_t> codes_;
  std::size_t size_ = 0;
  std::size_t first_shared_ = 0;
};

/// The strings that one call of the edit kernel measures, one in each lane.
struct StringPanel {
  Span<const PointId> ids;
  std::size_t shortest = 0;
  std::size_t longest = 0;
  std::size_t lane_bytes = 0;
  /// Zero if there are no masks, and the strings are measured one by one.
  std::size_t words = 0;
  /// The rows of EditJob::matches, then those of EditJob::occupied.
  simd::Buffer<std::uint8_t> masks;

  /// No string of the panel is nearer than this to a text of that length.
  std::size_t gap(std::size_t length) const {
    return length < shortest ? shortest - length : length - std::min(length, longest);
  }
};

/// `ids` is sorted by length. Each panel takes the narrowest lanes that it can fill.
inline std::vector<StringPanel> plan_panels(const Strings& strings, Span<const PointId> ids,
                                            std::size_t row_bytes) {
  std::vector<StringPanel> panels;
  for (std::size_t first = 0; first < ids.size(); first += panels.back().ids.size()) {
    StringPanel& panel = panels.emplace_back();
    panel.shortest = strings[ids[first]].size();
    for (panel.lane_bytes = 1;; panel.lane_bytes *= 2) {
      panel.ids = ids.slice(first, std::min(row_bytes / panel.lane_bytes, ids.size() - first));
      panel.longest = strings[panel.ids[panel.ids.size() - 1]].size();
      if (panel.longest <= 8 * panel.lane_bytes || panel.lane_bytes == 8) break;
    }
    panel.words = std::max<std::size_t>(1, divide_up(panel.longest, 64));
    // Very long strings gain more from a narrow band of their own, and two cannot fill a vector.
    if (panel.words > simd::max_edit_words || panel.ids.size() <= 2) panel.words = 0;
  }
  return panels;
}

inline void fill_masks(StringPanel& panel, const Strings& strings, const Alphabet& alphabet,
                       std::size_t row_bytes) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are filled a byte at a time");
  if (panel.words == 0) return;
  panel.masks.assign((alphabet.size() + 1) * panel.words * row_bytes, 0);
  for (std::size_t lane = 0; lane < panel.ids.size(); ++lane) {
    const Text text = strings[panel.ids[lane]];
    for (std::size_t place = 0; place < text.size(); ++place) {
      for (const std::size_t code : {std::size_t{alphabet.code(text[place])}, alphabet.size()}) {
        const std::size_t row = code * panel.words + place / 64;
        const std::size_t byte = row * row_bytes + lane * panel.lane_bytes + place % 64 / 8;
        panel.masks[byte] |= 1U << (place % 8);
      }
    }
  }
}

}  // namespace dbl::detail
