// Edit distances from one text to a panel of strings, with a string in each lane of a vector.
//
// A row of the panel is `edit_vectors` vectors, whose independent work hides the latency of the
// recurrence. A string longer than its lane takes several rows, called words.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#include "dbl/metrics/levenshtein.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

inline constexpr std::size_t edit_vectors = 4;
inline constexpr std::size_t max_edit_words = 64;
inline constexpr std::size_t edit_column_rows = sizeof(detail::SwapColumn<std::uint8_t>);

/// The inputs, scratch and output of one call of EditDistances.
struct EditJob {
  Span<const std::uint8_t> text;  // as codes
  const std::uint8_t* matches;    // codes x words rows: the places where each string has that code
  const std::uint8_t* occupied;   // words rows: the places within each string
  std::size_t words;
  std::size_t ahead;   // how far the band lets a place in a string lead the place in the text
  std::size_t behind;  // and how far it may trail
  bool narrows;        // whether the band shrinks as edits are spent, which gives up on far strings
  std::uint8_t* columns;  // scratch of edit_column_rows x words rows
  // One count for each lane. It is exact up to the limit that the band was made for, and is never
  // too small.
  float* edits;
};

/// The kernel that measures a panel whose lanes are unsigned integers of type Lane. Column is
/// EditColumn or SwapColumn.
template <class Lane, template <class> class Column>
struct EditDistances {
  static constexpr std::size_t lane_bits = 8 * sizeof(Lane);

  static std::ptrdiff_t signed_size(std::size_t size) { return static_cast<std::ptrdiff_t>(size); }

  /// The diagonals that an alignment within the limit can still reach, and the words that hold
  /// them. Words only enter below and leave above, since a word that missed a column is stale.
  struct Band {
    std::ptrdiff_t ahead;
    std::ptrdiff_t behind;
    std::size_t first = 0;
    std::size_t end = 0;
    /// The words before this one have left, and are in the sums.
    std::size_t summed = 0;

    bool is_empty() const { return ahead + behind < 0; }

    /// Returns for how many columns the words stay the same, up to the next multiple of lane_bits.
    std::size_t move_to(std::size_t column, std::size_t words) {
      const auto word_of = [&](std::ptrdiff_t lead) {
        const std::ptrdiff_t place = std::max<std::ptrdiff_t>(signed_size(column) + lead, 0);
        return static_cast<std::size_t>(place) / lane_bits;
      };
      end = std::clamp(word_of(ahead) + 1, end, words);
      first = std::min(word_of(-behind), end);
      const auto into_word = [&](std::ptrdiff_t lead) {
        return (column + static_cast<std::size_t>(lead)) % lane_bits;
      };
      return lane_bits - std::max({into_word(0), into_word(ahead), into_word(-behind)});
    }
  };

  template <class Isa>
  DBL_KERNEL static void run(const EditJob& shared) {
    const EditJob job = shared;  // a copy that the stores cannot alias
    using Lanes = Vector<Lane, Isa>;
    std::array<Lanes, edit_vectors> sums{};
    if (lane_bits < 64 || job.words == 1) {
      in_registers(job, sums);
    } else if constexpr (lane_bits == 64) {
      in_memory(job, sums);
    }
    std::array<Lane, edit_vectors * sizeof(Lanes) / sizeof(Lane)> values;
    std::memcpy(values.data(), sums.data(), sizeof(values));
    const auto start =
        static_cast<float>(job.text.size()) - static_cast<float>(job.words * lane_bits);
    for (std::size_t i = 0; i < values.size(); ++i) {
      job.edits[i] = start + static_cast<float>(static_cast<std::int32_t>(values[i]));
    }
  }

  template <class Lanes>
  DBL_KERNEL static void in_registers(const EditJob& job, std::array<Lanes, edit_vectors>& sums) {
    std::array<Column<Lanes>, edit_vectors> columns;
    for (const std::uint8_t code : job.text) {
      DBL_UNROLL
      for (std::size_t v = 0; v < edit_vectors; ++v) {
        Lanes matches;
        detail::EditCarry<Lanes> carry;
        read(matches, job.matches, code, v);
        columns[v].advance(matches, carry);
      }
    }
    DBL_UNROLL
    for (std::size_t v = 0; v < edit_vectors; ++v) add_steps(sums[v], columns[v], job, 0, v);
  }

  /// For strings of several words. Skipping the words outside the band never underestimates.
  template <class Lanes>
  DBL_KERNEL static void in_memory(const EditJob& job, std::array<Lanes, edit_vectors>& sums) {
    auto* const columns = reinterpret_cast<Column<Lanes>*>(job.columns);
    for (std::size_t i = 0; i < job.words * edit_vectors; ++i) new (columns + i) Column<Lanes>();
    Band band{signed_size(job.ahead), signed_size(job.behind)};
    for (std::size_t done = 0; done < job.text.size() && !band.is_empty();) {
      const std::size_t count = std::min(band.move_to(done, job.words), job.text.size() - done);
      for (const std::uint8_t code : job.text.slice(done, count))
        advance(columns, job, code * job.words, band);
      done += count;
      if (job.narrows && done % lane_bits == 0) narrow(band, job, columns, done, sums);
    }
    add_words(sums, job, columns, band.summed, job.words);
  }

  /// Moves the band's words one column to the right. The symbol's matches start at `row`.
  template <class Lanes>
  DBL_KERNEL static void advance(Column<Lanes>* columns, const EditJob& job, std::size_t row,
                                 const Band& band) {
    std::array<detail::EditCarry<Lanes>, edit_vectors> carries;
    for (std::size_t word = band.first; word < band.end; ++word) {
      DBL_UNROLL
      for (std::size_t v = 0; v < edit_vectors; ++v) {
        Lanes matches;
        read(matches, job.matches, row + word, v);
        columns[word * edit_vectors + v].advance(matches, carries[v]);
        carries[v].pass_down();
      }
    }
  }

  /// Takes the edits that every lane has spent after `done` symbols of the text from the band.
  ///
  /// Down a column the value changes by at most one a row. So an alignment that crosses the column
  /// within the band has spent at least the value at either end, less the steps off the diagonal
  /// that lead there. Straying one step further costs two edits, out and back.
  template <class Lanes>
  DBL_KERNEL static void narrow(Band& band, const EditJob& job, const Column<Lanes>* columns,
                                std::size_t done, std::array<Lanes, edit_vectors>& sums) {
    add_words(sums, job, columns, std::exchange(band.summed, band.first), band.first);
    std::array<Lanes, edit_vectors> to_end = sums;
    add_words(to_end, job, columns, band.first, band.end);
    const std::ptrdiff_t spent_above = least(sums);
    const std::ptrdiff_t spent_below =
        least(to_end) + 2 * (signed_size(done) - signed_size(band.end * lane_bits));
    // One edit may be a transposition that is half done, and still needs its room.
    band.behind = std::min(band.behind, signed_size(job.behind) - (spent_above - 1) / 2);
    band.ahead = std::min(band.ahead, signed_size(job.ahead) - (spent_below - 1) / 2);
  }

  template <class Lanes>
  DBL_KERNEL static std::ptrdiff_t least(const std::array<Lanes, edit_vectors>& sums) {
    std::array<Lane, sizeof(sums) / sizeof(Lane)> values;
    std::memcpy(values.data(), sums.data(), sizeof(values));
    return signed_size(*std::min_element(values.begin(), values.end()));
  }

  template <class Lanes>
  DBL_KERNEL static void add_words(std::array<Lanes, edit_vectors>& sums, const EditJob& job,
                                   const Column<Lanes>* columns, std::size_t first,
                                   std::size_t end) {
    for (std::size_t word = first; word < end; ++word) {
      for (std::size_t v = 0; v < edit_vectors; ++v)
        add_steps(sums[v], columns[word * edit_vectors + v], job, word, v);
    }
  }

  template <class Lanes>
  DBL_KERNEL static void read(Lanes& out, const std::uint8_t* rows, std::size_t row,
                              std::size_t v) {
    load(out, reinterpret_cast<const Lane*>(rows + (row * edit_vectors + v) * sizeof(Lanes)));
  }

  /// Adds the rises less the falls, plus lane_bits, which keeps the sum unsigned.
  template <class Lanes>
  DBL_KERNEL static void add_steps(Lanes& sum, const detail::EditColumn<Lanes>& column,
                                   const EditJob& job, std::size_t word, std::size_t v) {
    Lanes occupied;
    read(occupied, job.occupied, word, v);
    Lanes counts = column.rises & occupied;
    Lanes others = ~(column.falls & occupied);
    count_in_bytes(counts);
    count_in_bytes(others);
    counts += others;
    DBL_UNROLL
    for (std::size_t shift = 8; shift < lane_bits; shift *= 2) counts += counts >> shift;
    sum += counts & 0xFF;
  }

  template <class Lanes>
  DBL_KERNEL static void count_in_bytes(Lanes& lanes) {
    using Words = typename VectorOf<std::uint64_t, sizeof(Lanes)>::Type;
    constexpr std::uint64_t each_byte = 0x0101010101010101;
    auto bits = reinterpret_cast<Words>(lanes);
    bits -= (bits >> 1) & (0x55 * each_byte);
    bits = (bits & (0x33 * each_byte)) + ((bits >> 2) & (0x33 * each_byte));
    lanes = reinterpret_cast<Lanes>((bits + (bits >> 4)) & (0x0F * each_byte));
  }
};

}  // namespace dbl::simd
