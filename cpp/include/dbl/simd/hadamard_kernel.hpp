// The fast Walsh-Hadamard transform, in place and unnormalised.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "dbl/simd/shuffle.hpp"

namespace dbl::simd {

/// The kernel that transforms values * signs, padded with zeros to `order`, a power of two >= 16.
struct Hadamard {
  template <class Isa, class T>
  DBL_KERNEL static void run(const T* values, const T* signs, std::size_t count, T* out,
                             std::size_t order) {
    constexpr std::size_t step = lanes<T, Isa>;
    const std::size_t whole = count - count % step;
    Vector<T, Isa> vector;
    Vector<T, Isa> factors;
    for (std::size_t i = 0; i < whole; i += step) {
      load(vector, values + i);
      load(factors, signs + i);
      vector *= factors;
      within_vector<1, T>(vector, std::make_index_sequence<step>());
      store(out + i, vector);
    }
    for (std::size_t i = whole; i < order; ++i) out[i] = 0;
    if (whole < count) {
      for (std::size_t i = whole; i < count; ++i) out[i] = values[i] * signs[i];
      load(vector, out + whole);
      within_vector<1, T>(vector, std::make_index_sequence<step>());
      store(out + whole, vector);
    }
    std::size_t stride = step;
    for (; 8 * stride <= order; stride *= 8) across_vectors<Isa, 8>(out, order, stride);
    if (4 * stride == order) across_vectors<Isa, 4>(out, order, stride);
    if (2 * stride == order) across_vectors<Isa, 2>(out, order, stride);
  }

  template <std::size_t Stride, class T, class V, std::size_t... Lane>
  DBL_KERNEL static void within_vector(V& vector, std::index_sequence<Lane...> all) {
    if constexpr (Stride < sizeof...(Lane)) {
      V others;
      partners<Stride>(others, vector, all);
      const V signs{static_cast<T>((Lane & Stride) != 0 ? -1 : 1)...};
      vector = others + signs * vector;
      within_vector<2 * Stride, T>(vector, all);
    }
  }

  /// Does log2(Radix) stages of the transform in one pass over memory.
  template <class Isa, std::size_t Radix, class T>
  DBL_KERNEL static void across_vectors(T* values, std::size_t order, std::size_t stride) {
    for (std::size_t block = 0; block < order; block += Radix * stride) {
      for (std::size_t at = block; at < block + stride; at += lanes<T, Isa>) {
        std::array<Vector<T, Isa>, Radix> parts;
        DBL_UNROLL
        for (std::size_t i = 0; i < Radix; ++i) load(parts[i], values + at + i * stride);
        DBL_UNROLL
        for (std::size_t half = 1; half < Radix; half *= 2) {
          DBL_UNROLL
          for (std::size_t i = 0; i < Radix; ++i) {
            if ((i & half) != 0) continue;
            const Vector<T, Isa> sum = parts[i] + parts[i | half];
            parts[i | half] = parts[i] - parts[i | half];
            parts[i] = sum;
          }
        }
        DBL_UNROLL
        for (std::size_t i = 0; i < Radix; ++i) store(values + at + i * stride, parts[i]);
      }
    }
  }
};

}  // namespace dbl::simd
