// Edit distance by bit-parallel columns (Myers 1999; Hyyrö 2003) inside Ukkonen's band.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/points.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl {
namespace detail {

/// One column of a strip of the edit table, as a bit per row: the value rises or falls by one
/// from the row above. Word is an unsigned integer, or a vector of them with a strip in each lane.
template <class Word>
struct EditColumn {
  Word rises = ~Word{};
  Word falls = Word{};

  /// Moves one column to the right. On entry `rise` and `fall` hold, in bit 0, the step along the
  /// strip's top edge. On return they hold the step along every row.
  DBL_KERNEL void advance(const Word& matches, Word& rise, Word& fall) {
    const Word start = matches | fall;
    const Word same = (((start & rises) + rises) ^ rises) | start | falls;
    const Word row_rises = falls | ~(same | rises);
    const Word row_falls = rises & same;
    const Word rises_above = (row_rises + row_rises) | rise;
    rises = (row_falls + row_falls) | fall | ~(same | rises_above);
    falls = rises_above & same;
    rise = row_rises;
    fall = row_falls;
  }
};

/// Gives the symbols of one string small codes. Symbols below 256 keep their value.
class SymbolCodes {
 public:
  void assign(Text text) {
    wide_.clear();
    for (const std::uint32_t symbol : text) {
      if (symbol >= narrow) wide_.push_back(symbol);
    }
    std::sort(wide_.begin(), wide_.end());
    wide_.erase(std::unique(wide_.begin(), wide_.end()), wide_.end());
  }

  /// The last code stands for every wide symbol that the string lacks.
  std::size_t count() const { return narrow + wide_.size() + 1; }

  std::size_t operator()(std::uint32_t symbol) const {
    if (symbol < narrow) return symbol;
    const auto place = std::lower_bound(wide_.begin(), wide_.end(), symbol);
    if (place == wide_.end() || *place != symbol) return count() - 1;
    return narrow + static_cast<std::size_t>(place - wide_.begin());
  }

 private:
  static constexpr std::size_t narrow = 256;
  std::vector<std::uint32_t> wide_;
};

}  // namespace detail

/// The fewest insertions, deletions and substitutions that turn one string into another.
/// A pair costs O(length x distance / 64) time and O(length) memory.
class Levenshtein {
 public:
  static constexpr bool can_be_infinite = false;
  static bool has_triangle_inequality() { return true; }
  static double rounding() { return 0; }

  /// One string, prepared for comparison with many others.
  class Query {
   public:
    explicit Query(const Levenshtein& /*metric*/) {}

    void prepare(Text query) {
      query_ = query;
      codes_.assign(query);
      matches_.assign(codes_.count(), 0);
      if (query.size() <= word_bits) toggle_matches(query);
    }

    double distance(Text text, double bound) {
      const std::size_t longest = std::max(query_.size(), text.size());
      const std::size_t gap = longest - std::min(query_.size(), text.size());
      if (gap == longest || static_cast<double>(gap) > bound) return static_cast<double>(gap);
      if (query_.size() <= word_bits) return static_cast<double>(in_one_word(text));
      // A band that proves too narrow wastes a fraction of the next one's work.
      const auto limit = static_cast<std::size_t>(std::min(bound, static_cast<double>(longest)));
      std::size_t width = gap + word_bits;
      for (; 4 * width < limit; width *= 4) {
        const std::size_t edits = in_band(text, width);
        if (edits <= width) return static_cast<double>(edits);
      }
      return static_cast<double>(in_band(text, limit));
    }

   private:
    static constexpr std::size_t word_bits = 64;

    void toggle_matches(Text rows) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        matches_[codes_(rows[i])] ^= std::uint64_t{1} << i;
    }

    std::size_t in_one_word(Text text) {
      pacer_.advance(text.size());
      detail::EditColumn<std::uint64_t> column;
      const std::size_t last_row = query_.size() - 1;
      std::size_t edits = query_.size();
      for (const std::uint32_t symbol : text) {
        std::uint64_t rise = 1;
        std::uint64_t fall = 0;
        column.advance(matches_[codes_(symbol)], rise, fall);
        edits += ((rise >> last_row) & 1) - ((fall >> last_row) & 1);
      }
      return edits;
    }

    /// Exact if the distance is at most `width`, else too large. Cells beside the band count as
    /// one more than their neighbour, which never underestimates them.
    std::size_t in_band(Text text, std::size_t width) {
      const std::size_t shortest = std::min(query_.size(), text.size());
      const std::size_t spare = (width - (query_.size() + text.size() - 2 * shortest)) / 2;
      const std::size_t left = query_.size() - shortest + spare;
      const std::size_t right = text.size() - shortest + spare;
      steps_.assign(text.size(), 1);
      std::ptrdiff_t edits = 0;  // the table's value at (row, first)
      std::size_t first = 0;
      for (std::size_t row = 0; row < query_.size(); row += word_bits) {
        const Text strip = query_.slice(row, std::min(word_bits, query_.size() - row));
        for (; first + left < row; ++first) edits += steps_[first];
        const std::size_t last = std::min(text.size(), row + strip.size() + right);
        sweep(strip, text.slice(first, last - first), steps_.data() + first);
        edits += static_cast<std::ptrdiff_t>(strip.size());
      }
      for (; first < text.size(); ++first) edits += steps_[first];
      return static_cast<std::size_t>(edits);
    }

    /// Turns the steps along the top edge of a strip into those along its bottom edge.
    void sweep(Text strip, Text text, std::int16_t* steps) {
      pacer_.advance(text.size() + strip.size());
      toggle_matches(strip);
      detail::EditColumn<std::uint64_t> column;
      const std::size_t last_row = strip.size() - 1;
      for (std::size_t j = 0; j < text.size(); ++j) {
        auto rise = static_cast<std::uint64_t>(steps[j] > 0);
        auto fall = static_cast<std::uint64_t>(steps[j] < 0);
        column.advance(matches_[codes_(text[j])], rise, fall);
        steps[j] = static_cast<std::int16_t>(((rise >> last_row) & 1) - ((fall >> last_row) & 1));
      }
      toggle_matches(strip);
    }

    Text query_;
    detail::SymbolCodes codes_;
    std::vector<std::uint64_t> matches_;
    std::vector<std::int16_t> steps_;
    Pacer pacer_;
  };
};

}  // namespace dbl
