// Keys: the hashes by which a model knows categories and pieces of text, without storing them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "dbl/encode/cells.hpp"
#include "dbl/encode/folding.hpp"
#include "dbl/random.hpp"

namespace dbl {

/// What a part of an encoder reads in its column. Files hold these numbers.
enum class Reading : std::uint8_t {
  // These give a number.
  number,
  time,
  hour,
  weekday,
  season,  ///< the share of the year that has passed
  // These give keys.
  category,   ///< the whole text; other cells have the number of their CellKind as their key
  exact,      ///< the number itself
  ngrams,     ///< every run of one to five symbols, with a mark at each end of the text
  positions,  ///< each symbol with its position
};

/// Finds the keys of cells. Text is folded first. Keys are whole numbers of 52 bits, in doubles.
/// One per thread.
class KeyFinder {
 public:
  static constexpr double gap_key = 0;

  template <class Use>
  void find(Reading reading, const Cell& cell, const FoldingTable& folding, const Use& use) {
    if (reading == Reading::exact) {
      if (cell.kind == CellKind::number) use(key_of_number(cell.number));
    } else if (cell.kind != CellKind::text) {
      if (reading == Reading::category) use(static_cast<double>(cell.kind));
    } else {
      symbols_.assign(1, end_mark);
      append_folded(cell.text, folding, symbols_);
      symbols_.push_back(end_mark);
      find_in_text(reading, use);
    }
  }

 private:
  static constexpr std::size_t longest_ngram = 5;
  static constexpr std::uint32_t end_mark = 0x110000;

  static std::uint64_t extended(std::uint64_t hash, std::uint64_t symbol) {
    return detail::random_bits(hash, symbol);
  }

  /// No such key is that of a CellKind.
  static double key_of(std::uint64_t hash) {
    return static_cast<double>(static_cast<std::int64_t>(hash >> 12 | 4));
  }

  /// In single precision, so that the type of a column does not matter.
  static double key_of_number(double number) {
    const float single = static_cast<float>(std::clamp(number, -1e38, 1e38)) + 0.0F;
    std::uint32_t bits = 0;
    std::memcpy(&bits, &single, sizeof(bits));
    return key_of(extended(0, bits));
  }

  template <class Use>
  void find_in_text(Reading reading, const Use& use) const {
    if (reading == Reading::category) {
      std::uint64_t hash = 0;
      for (const std::uint32_t symbol : symbols_) hash = (hash ^ hash >> 29 ^ symbol) * multiplier;
      return use(key_of(extended(hash, 0)));
    }
    for (std::size_t first = 0; first < symbols_.size(); ++first) {
      if (reading == Reading::positions) {
        use(key_of(extended(extended(0, first), symbols_[first])));
        continue;
      }
      std::uint64_t hash = 0;
      for (std::size_t i = first; i < std::min(first + longest_ngram, symbols_.size()); ++i) {
        hash = extended(hash, symbols_[i]);
        use(key_of(hash));
      }
    }
  }

  static constexpr std::uint64_t multiplier = 0x9E3779B97F4A7C15ULL;

  std::vector<std::uint32_t> symbols_;
};

}  // namespace dbl
