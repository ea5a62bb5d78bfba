// Arithmetic on short rows of floats, for use inside kernels.
#pragma once

#include <array>
#include <cstddef>

#include "dbl/simd/math.hpp"
#include "dbl/simd/shuffle.hpp"

namespace dbl::simd {

/// Every `width` here is a multiple of this, so that it is whole vectors at every level.
inline constexpr std::size_t row_padding = 16;

/// Reads and writes the vector at a place in a Buffer, which is a multiple of the lanes.
template <class Isa>
struct Aligned {
  using Floats = Vector<float, Isa>;

  DBL_KERNEL static Floats& at(float* place) { return *reinterpret_cast<Floats*>(place); }
  DBL_KERNEL static const Floats& at(const float* place) {
    return *reinterpret_cast<const Floats*>(place);
  }
};

/// sums += factor * row
template <class Isa>
DBL_KERNEL void add_multiple(float* sums, float factor, const float* row, std::size_t width) {
  for (std::size_t t = 0; t < width; t += lanes<float, Isa>) {
    Vector<float, Isa> sum;
    Vector<float, Isa> values;
    load(sum, sums + t);
    load(values, row + t);
    store(sums + t, sum + factor * values);
  }
}

template <class Isa>
DBL_KERNEL void multiply(float* row, float factor, std::size_t width) {
  for (std::size_t t = 0; t < width; t += lanes<float, Isa>) {
    Vector<float, Isa> values;
    load(values, row + t);
    store(row + t, factor * values);
  }
}

template <class Isa>
DBL_KERNEL float dot(const float* first, const float* second, std::size_t width) {
  Vector<float, Isa> sum{};
  for (std::size_t t = 0; t < width; t += lanes<float, Isa>) {
    Vector<float, Isa> a;
    Vector<float, Isa> b;
    load(a, first + t);
    load(b, second + t);
    sum += a * b;
  }
  return reduce<Total>(sum);
}

/// Stands for minus infinity in exponentiate().
inline constexpr float no_exponent = -1e30F;

/// Replaces each value by exp(value - shift), or by 0 if that is below 2^-40. Returns their sum.
/// No value is above `shift`.
template <class Isa>
DBL_KERNEL float exponentiate(float* row, float shift, std::size_t width) {
  using Floats = Vector<float, Isa>;
  Floats sum{};
  for (std::size_t t = 0; t < width; t += lanes<float, Isa>) {
    Floats exponents;
    load(exponents, row + t);
    exponents = (exponents - shift) * (1 / ln_two);
    Floats powers = exponents < -40 ? Floats{} : exponents;
    take_exp2(powers);
    powers = exponents < -40 ? Floats{} : powers;
    store(row + t, powers);
    sum += powers;
  }
  return reduce<Total>(sum);
}

template <class Isa>
DBL_KERNEL float greatest(const float* row, std::size_t width) {
  Vector<float, Isa> most;
  load(most, row);
  for (std::size_t t = lanes<float, Isa>; t < width; t += lanes<float, Isa>) {
    Vector<float, Isa> values;
    load(values, row + t);
    Greatest::fold(most, values);
  }
  return reduce<Greatest>(most);
}

/// The product out = left * right, for a narrow row-major `right`. Strides may transpose `left`.
/// Each sum takes its terms in order, so a row's result does not depend on the other rows.
struct NarrowProduct {
  const float* left;
  std::size_t row_stride;
  std::size_t depth_stride;
  std::size_t depth;
  const float* right;
  std::size_t width;
  float* out;

  static constexpr std::size_t tile_rows = 8;

  template <class Isa>
  DBL_KERNEL void compute(std::size_t begin, std::size_t end) const {
    for (; begin + tile_rows <= end; begin += tile_rows) tile<Isa, tile_rows>(begin);
    for (; begin < end; ++begin) tile<Isa, 1>(begin);
  }

  template <class Isa, std::size_t Rows>
  DBL_KERNEL void tile(std::size_t row) const {
    for (std::size_t t = 0; t < width; t += lanes<float, Isa>) {
      std::array<Vector<float, Isa>, Rows> sums{};
      const float* column = left + row * row_stride;
      for (std::size_t j = 0; j < depth; ++j, column += depth_stride) {
        Vector<float, Isa> factors;
        load(factors, right + j * width + t);
        DBL_UNROLL
        for (std::size_t r = 0; r < Rows; ++r) sums[r] += column[r * row_stride] * factors;
      }
      DBL_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) store(out + (row + r) * width + t, sums[r]);
    }
  }
};

}  // namespace dbl::simd
