// Counts of the ones that a query shares with hundreds of points at once, with a point in each bit.
//
// A panel holds one SIMD vector for each column. The kernel adds up the vectors of the columns in
// which the query is 1. The counts are binary numbers whose digits lie in separate vectors, so the
// additions take only logical operations, and the query's zeros cost nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "dbl/points.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

/// The counts of one panel. The point in lane i is bit i % 32 of word i / 32 of each vector.
struct SharedCounts {
  static constexpr std::size_t most_words = 16;
  using Words = std::array<std::uint32_t, most_words>;

  /// digits[j] has the bits of value 2^j.
  alignas(64) std::array<Words, 64> digits;
  std::size_t digit_count;
  /// The points whose counts are at least the one that was asked for.
  alignas(64) Words enough;

  std::size_t count(std::size_t lane) const {
    std::size_t result = 0;
    for (std::size_t j = 0; j < digit_count; ++j)
      result |= std::size_t{digits[j][lane / 32] >> lane % 32 & 1} << j;
    return result;
  }
};

/// The kernel that fills SharedCounts, and returns whether any count is at least `least`.
struct CountShared {
  /// The number of columns must be a multiple of this. Pad them with a column of zeros.
  static constexpr std::size_t step = 16;

  /// `columns` holds the offset in the panel of each column's vector. There are at least `least`.
  template <class Isa>
  DBL_KERNEL static bool run(const std::uint32_t* panel, Span<const std::size_t> columns,
                             std::size_t least, SharedCounts& out) {
    using Bits = Vector<std::uint32_t, Isa>;
    std::size_t digit_count = 5;
    while (columns.size() >> digit_count != 0) ++digit_count;
    out.digit_count = digit_count;
    for (std::size_t j = 6; j < digit_count; ++j) store(out.digits[j].data(), Bits{});
    std::array<Bits, 6> low{};
    Bits carry;
    std::size_t at = 0;
    for (; at + 4 * step <= columns.size(); at += 4 * step) {
      add_columns<6>(low, carry, panel, &columns[at]);
      add_carry(carry, digit_count, out);
    }
    for (; at < columns.size(); at += step) {
      add_columns<4>(low, carry, panel, &columns[at]);
      add_half(low[4], carry);
      add_half(low[5], carry);
      add_carry(carry, digit_count, out);
    }
    DBL_UNROLL
    for (std::size_t j = 0; j < low.size(); ++j) store(out.digits[j].data(), low[j]);
    // From the lowest digit up: are the count's digits so far at least those of `least`?
    Bits enough = ~Bits{};
    for (std::size_t j = 0; j < digit_count; ++j) {
      Bits digit;
      load(digit, out.digits[j].data());
      const Bits is_optional = Bits{} + (static_cast<std::uint32_t>(least >> j & 1) - 1);
      enough = (digit & enough) | ((digit | enough) & is_optional);
    }
    store(out.enough.data(), enough);
    std::uint32_t any = 0;
    for (std::size_t word = 0; word < lanes<std::uint32_t, Isa>; ++word) any |= out.enough[word];
    return any != 0;
  }

  /// Adds 2^Depth columns to the lowest Depth digits, and gives the carry out of them. This is the
  /// tree of carry-save adders of Harley and Seal.
  template <std::size_t Depth, class Digits, class Bits>
  DBL_KERNEL static void add_columns(Digits& digits, Bits& carry, const std::uint32_t* panel,
                                     const std::size_t* columns) {
    if constexpr (Depth == 0) {
      load(carry, panel + *columns);
    } else {
      Bits first;
      Bits second;
      add_columns<Depth - 1>(digits, first, panel, columns);
      add_columns<Depth - 1>(digits, second, panel, columns + (1 << (Depth - 1)));
      const Bits differs = first ^ second;
      carry = (first & second) | (differs & digits[Depth - 1]);
      digits[Depth - 1] ^= differs;
    }
  }

  template <class Bits>
  DBL_KERNEL static void add_half(Bits& digit, Bits& carry) {
    const Bits before = digit;
    digit ^= carry;
    carry &= before;
  }

  /// Adds a carry out of the six lowest digits to the others, which stay in memory.
  template <class Bits>
  DBL_KERNEL static void add_carry(Bits& carry, std::size_t digit_count, SharedCounts& out) {
    for (std::size_t j = 6; j < digit_count; ++j) {
      Bits digit;
      load(digit, out.digits[j].data());
      add_half(digit, carry);
      store(out.digits[j].data(), digit);
    }
  }
};

/// Transposes a square of 32 x 32 bits in each lane, by exchanging ever smaller blocks.
template <class Bits>
DBL_KERNEL void transpose_bits(std::array<Bits, 32>& rows) {
  std::uint32_t mask = 0xFFFF;
  DBL_UNROLL
  for (std::size_t half = 16; half > 0; half /= 2, mask ^= mask << half) {
    for (std::size_t i = 0; i < 32; i = (i + half + 1) & ~half) {
      const Bits moved = ((rows[i] >> half) ^ rows[i + half]) & mask;
      rows[i] ^= moved << half;
      rows[i + half] ^= moved;
    }
  }
}

}  // namespace dbl::simd
