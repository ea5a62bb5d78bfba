// Edit distance by bit-parallel columns (Myers 1999; Hyyrö 2003) inside Ukkonen's band.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/points.hpp"
#include "dbl/record.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl {
namespace detail {

/// What the rows of one column of the edit table pass to the rows below them, as a bit per row.
/// Word is an unsigned integer, or a vector of them with a table in each lane. The defaults are
/// those of the table's top edge.
template <class Word>
struct EditCarry {
  /// The value is no more than in the column to the left. Stored this way round, it saves the
  /// recurrence two negations.
  Word no_rise = Word{};
  /// The value is one less than in the column to the left.
  Word fall = Word{};
  /// A transposition may end in the row below.
  Word swap = Word{};

  /// Keeps the last row of 64, in bit 0, where the next strip reads it.
  DBL_KERNEL void pass_down() {
    no_rise >>= 63;
    fall >>= 63;
    swap >>= 63;
  }
};

/// One column of a strip of the edit table, as a bit per row: the value rises or falls by one
/// from the row above.
template <class Word>
struct EditColumn {
  Word rises = ~Word{};
  Word falls = Word{};

  /// Moves one column to the right. On entry `carry` holds, in bit 0, the row above the strip. On
  /// return it holds every row of the strip.
  DBL_KERNEL void advance(const Word& matches, EditCarry<Word>& carry) {
    Word same;
    advance(matches, carry, same);
    carry.swap = Word{};
  }

  /// Also sets `same` to the rows whose value equals the one above and to the left.
  DBL_KERNEL void advance(const Word& matches, EditCarry<Word>& carry, Word& same) {
    const Word start = matches | carry.fall;
    same = (((start & rises) + rises) ^ rises) | start | falls;
    const Word no_rise = ~falls & (same | rises);
    const Word fall = rises & same;
    const Word no_rise_above = (no_rise + no_rise) | carry.no_rise;
    rises = (fall + fall) | carry.fall | (~same & no_rise_above);
    falls = ~no_rise_above & same;
    carry.no_rise = no_rise;
    carry.fall = fall;
  }
};

/// An EditColumn that allows transpositions. Where the first symbol of a swapped pair has cost an
/// edit, the second is free, so it counts as a match.
template <class Word>
struct SwapColumn : EditColumn<Word> {
  Word previous_matches = Word{};
  Word previous_same = ~Word{};

  DBL_KERNEL void advance(const Word& matches, EditCarry<Word>& carry) {
    const Word begun = matches & ~previous_same;
    const Word swaps = ((begun + begun) | carry.swap) & previous_matches;
    EditColumn<Word>::advance(matches | swaps, carry, previous_same);
    previous_matches = matches;
    carry.swap = begun;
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
/// A pair costs O(length x edits / 64) time and O(length) memory.
class Levenshtein {
 public:
  static constexpr bool can_be_infinite = false;

  Levenshtein() = default;

  /// `normalized` divides by the longer length. With `transpositions`, swapping two adjacent
  /// symbols is one edit, and neither is edited again: the optimal string alignment distance.
  Levenshtein(bool normalized, bool transpositions)
      : is_normalized_(normalized), has_transpositions_(transpositions) {}

  Levenshtein(const Record& parameters, std::size_t /*columns*/)
      : Levenshtein(parameters.flag("normalized"), parameters.flag("transpositions")) {}

  bool has_triangle_inequality() const { return !is_normalized_ && !has_transpositions_; }
  double rounding() const { return is_normalized_ ? epsilon : 0; }
  bool has_transpositions() const { return has_transpositions_; }

  /// The distance of two strings that are this many edits apart, given the longer one's length.
  double distance_of(std::size_t edits, std::size_t longer) const {
    const auto count = static_cast<double>(edits);
    return is_normalized_ && edits > 0 ? count / static_cast<double>(longer) : count;
  }

  /// Strings of at most the length `longer` are beyond `bound` if they need more edits than this.
  std::size_t most_edits(double bound, std::size_t longer) const {
    const auto length = static_cast<double>(longer);
    // The margin covers the rounding of this product, and of a quotient that equals the bound.
    if (is_normalized_) bound = std::min(bound, 1.0) * length * (1 + 4 * epsilon);
    return static_cast<std::size_t>(std::min(bound, length));
  }

  /// One side of the band: how far the place in a string of this length can lead the place in the
  /// other, within `edits`. A transposition also reads the cells beside its diagonal.
  std::size_t most_lead(std::size_t edits, std::size_t length, std::size_t other_length) const {
    return (edits + static_cast<std::size_t>(has_transpositions_) + length - other_length) / 2;
  }

  class Query;

 private:
  static constexpr double epsilon = std::numeric_limits<double>::epsilon();

  bool is_normalized_ = false;
  bool has_transpositions_ = false;
};

/// One string, prepared for comparison with many others.
class Levenshtein::Query {
 public:
  explicit Query(const Levenshtein& metric) : metric_(metric) {}

  void prepare(Text query) {
    query_ = query;
    codes_.assign(query);
    matches_.assign(codes_.count(), 0);
    if (query.size() <= word_bits) toggle_matches(query);
  }

  double distance(Text text, double bound) {
    const std::size_t longer = std::max(query_.size(), text.size());
    const std::size_t gap = longer - std::min(query_.size(), text.size());
    const double least = metric_.distance_of(gap, longer);
    if (gap == longer || least > bound) return least;
    const std::size_t limit = metric_.most_edits(bound, longer);
    const std::size_t edits = metric_.has_transpositions()
                                  ? count_edits<detail::SwapColumn<Word>>(text, gap, limit)
                                  : count_edits<detail::EditColumn<Word>>(text, gap, limit);
    return metric_.distance_of(edits, longer);
  }

 private:
  using Word = std::uint64_t;
  static constexpr std::size_t word_bits = 64;

  /// One row of an EditCarry, kept between two strips. It is packed, since each symbol of the text
  /// has one, but wider than a byte, so that a store to it cannot alias the query's state.
  class Edge {
   public:
    Edge() = default;

    Edge(const detail::EditCarry<Word>& carry, std::size_t row) {
      const auto bit = [&](Word rows) { return (rows >> row) & 1; };
      bits_ = static_cast<std::uint16_t>(bit(carry.no_rise) + 2 * bit(carry.fall) +
                                         4 * bit(carry.swap));
    }

    detail::EditCarry<Word> carry() const {
      const Word bits = bits_;
      return {bits & 1, (bits >> 1) & 1, bits >> 2};
    }

    /// The value less that in the column to the left.
    std::ptrdiff_t step() const { return 1 - (bits_ & 1) - ((bits_ >> 1) & 1); }

   private:
    std::uint16_t bits_ = 0;
  };

  /// Exact if the count is at most `limit`, else above it.
  template <class Column>
  std::size_t count_edits(Text text, std::size_t gap, std::size_t limit) {
    if (query_.size() <= word_bits) return in_one_word<Column>(text);
    // A band that proves too narrow wastes a fraction of the next one's work.
    for (std::size_t width = gap + word_bits; 4 * width < limit; width *= 4) {
      const std::size_t edits = in_band<Column>(text, width);
      if (edits <= width) return edits;
    }
    return in_band<Column>(text, limit);
  }

  void toggle_matches(Text rows) {
    for (std::size_t i = 0; i < rows.size(); ++i) matches_[codes_(rows[i])] ^= Word{1} << i;
  }

  template <class Column>
  std::size_t in_one_word(Text text) {
    pacer_.advance(text.size());
    Column column;
    for (const std::uint32_t symbol : text) {
      detail::EditCarry<Word> carry;
      column.advance(matches_[codes_(symbol)], carry);
    }
    const auto count = [&](Word rows) {
      return std::bitset<word_bits>(rows << (word_bits - query_.size())).count();
    };
    return text.size() + count(column.rises) - count(column.falls);
  }

  /// Exact if the count is at most `width`, else too large. Cells beside the band count as
  /// one more than their neighbour, which never underestimates them.
  template <class Column>
  std::size_t in_band(Text text, std::size_t width) {
    const std::size_t left = metric_.most_lead(width, query_.size(), text.size());
    const std::size_t right = metric_.most_lead(width, text.size(), query_.size());
    edges_.assign(text.size(), Edge());
    std::ptrdiff_t edits = 0;  // the table's value at (row, first)
    std::size_t first = 0;
    for (std::size_t row = 0; row < query_.size(); row += word_bits) {
      const Text strip = query_.slice(row, std::min(word_bits, query_.size() - row));
      for (; first + left < row; ++first) edits += edges_[first].step();
      const std::size_t last = std::min(text.size(), row + strip.size() + right);
      sweep<Column>(strip, text.slice(first, last - first), edges_.data() + first);
      edits += static_cast<std::ptrdiff_t>(strip.size());
    }
    for (; first < text.size(); ++first) edits += edges_[first].step();
    return static_cast<std::size_t>(edits);
  }

  /// Turns the top edge of a strip into its bottom edge.
  template <class Column>
  void sweep(Text strip, Text text, Edge* edges) {
    pacer_.advance(text.size() + strip.size());
    toggle_matches(strip);
    Column column;
    const std::size_t last_row = strip.size() - 1;
    for (std::size_t j = 0; j < text.size(); ++j) {
      detail::EditCarry<Word> carry = edges[j].carry();
      column.advance(matches_[codes_(text[j])], carry);
      edges[j] = Edge(carry, last_row);
    }
    toggle_matches(strip);
  }

  Levenshtein metric_;
  Text query_;
  detail::SymbolCodes codes_;
  std::vector<Word> matches_;
  std::vector<Edge> edges_;
  Pacer pacer_;
};

}  // namespace dbl
