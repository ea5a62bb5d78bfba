// Elementary functions on vectors of floats, by short series.
#pragma once

#include <cstdint>
#include <type_traits>

#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

template <class T, class V>
using Like = typename VectorOf<T, sizeof(V)>::Type;

inline constexpr float ln_two = 0.69314718056F;

/// Takes absolute values, of floats or doubles.
template <class V>
DBL_KERNEL void drop_signs(V& values) {
  using Word = std::conditional_t<sizeof(values[0]) == 4, std::uint32_t, std::uint64_t>;
  values = reinterpret_cast<V>(reinterpret_cast<Like<Word, V>>(values) & (~Word{0} >> 1));
}

/// For normal positive values. The error is at most 2^-21 (1 + |result|).
template <class Floats>
DBL_KERNEL void take_log2(Floats& values) {
  using Integers = Like<std::int32_t, Floats>;
  constexpr std::int32_t root_half = 0x3F3504F3;  // so that the mantissa is within sqrt(2) of 1
  const auto bits = reinterpret_cast<Integers>(values);
  const Integers exponent = (bits - root_half) >> 23;
  const auto mantissa = reinterpret_cast<Floats>(bits - exponent * (1 << 23));
  // ln(m) = 2 artanh((m - 1) / (m + 1))
  const Floats ratio = (mantissa - 1) / (mantissa + 1);
  const Floats square = ratio * ratio;
  constexpr float unit = 2 / ln_two;
  values = __builtin_convertvector(exponent, Floats) +
           ratio * (unit + square * (unit / 3 + square * (unit / 5 + square * (unit / 7))));
}

/// For values from -125 to 125. The relative error is at most 2^-17.
template <class Floats>
DBL_KERNEL void take_exp2(Floats& values) {
  using Integers = Like<std::int32_t, Floats>;
  const Integers biased = __builtin_convertvector(values + 127.5F, Integers);
  const Floats x = (values - __builtin_convertvector(biased - 127, Floats)) * ln_two;
  values = reinterpret_cast<Floats>(biased << 23) *
           (1 + x * (1 + x * (0.5F + x * (1.0F / 6 + x * (1.0F / 24 + x * (1.0F / 120))))));
}

}  // namespace dbl::simd
