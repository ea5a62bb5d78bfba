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

#include "dbl/metrics/levenshtein.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

inline constexpr std::size_t edit_vectors = 4;
inline constexpr std::size_t max_edit_words = 64;

/// The inputs, scratch and output of one call of EditDistances.
struct EditJob {
  Span<const std::uint8_t> text;  // as codes
  const std::uint8_t* matches;    // codes x words rows: the places where each string has that code
  const std::uint8_t* occupied;   // words rows: the places within each string
  std::size_t words;
  std::size_t ahead;      // how far the band lets a place in a string lead the place in the text
  std::size_t behind;     // and how far it may trail
  std::uint8_t* columns;  // scratch of 2 x words rows
  float* distances;  // one for each lane: exact if the best alignment is within the band, else more
};

/// The kernel that measures a panel whose lanes are unsigned integers of type Lane.
template <class Lane>
struct EditDistances {
  static constexpr std::size_t lane_bits = 8 * sizeof(Lane);

  template <class Isa>
  DBL_KERNEL static void run(const EditJob& shared) {
    const EditJob job = shared;  // a copy that the stores cannot alias
    using Lanes = Vector<Lane, Isa>;
    std::array<Lanes, edit_vectors> sums{};
    if (lane_bits < 64 || job.words == 1) {
      in_registers(job, sums);
    } else {
      in_memory(job, sums);
    }
    std::array<Lane, edit_vectors * sizeof(Lanes) / sizeof(Lane)> values;
    std::memcpy(values.data(), sums.data(), sizeof(values));
    const auto start =
        static_cast<float>(job.text.size()) - static_cast<float>(job.words * lane_bits);
    for (std::size_t i = 0; i < values.size(); ++i) {
      job.distances[i] = start + static_cast<float>(static_cast<std::int32_t>(values[i]));
    }
  }

  template <class Lanes>
  DBL_KERNEL static void in_registers(const EditJob& job, std::array<Lanes, edit_vectors>& sums) {
    std::array<detail::EditColumn<Lanes>, edit_vectors> columns;
    for (const std::uint8_t code : job.text) {
      DBL_UNROLL
      for (std::size_t v = 0; v < edit_vectors; ++v) {
        Lanes matches;
        Lanes rise = Lanes{} + 1;
        Lanes fall{};
        read(matches, job.matches, code, v);
        columns[v].advance(matches, rise, fall);
      }
    }
    DBL_UNROLL
    for (std::size_t v = 0; v < edit_vectors; ++v) add_steps(sums[v], columns[v], job, 0, v);
  }

  /// For strings of several words. Skipping the words outside the band never underestimates.
  template <class Lanes>
  DBL_KERNEL static void in_memory(const EditJob& job, std::array<Lanes, edit_vectors>& sums) {
    auto* const columns = reinterpret_cast<detail::EditColumn<Lanes>*>(job.columns);
    for (std::size_t i = 0; i < job.words * edit_vectors; ++i)
      new (columns + i) detail::EditColumn<Lanes>();
    for (std::size_t j = 0; j < job.text.size(); ++j) {
      std::array<Lanes, edit_vectors> rises{};
      std::array<Lanes, edit_vectors> falls{};
      DBL_UNROLL
      for (std::size_t v = 0; v < edit_vectors; ++v) rises[v] += 1;
      const std::size_t end = std::min(job.words, (j + job.ahead) / lane_bits + 1);
      const std::size_t row = job.text[j] * job.words;
      for (std::size_t word = (j - std::min(j, job.behind)) / lane_bits; word < end; ++word) {
        DBL_UNROLL
        for (std::size_t v = 0; v < edit_vectors; ++v) {
          Lanes matches;
          read(matches, job.matches, row + word, v);
          columns[word * edit_vectors + v].advance(matches, rises[v], falls[v]);
          rises[v] >>= lane_bits - 1;
          falls[v] >>= lane_bits - 1;
        }
      }
    }
    for (std::size_t word = 0; word < job.words; ++word) {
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
