// The register tile behind every dense kernel: some rows against a panel, as in a matrix product.
//
// A panel is `panel_width` vectors of the other operand, stored coordinate by coordinate. So one
// SIMD vector is one coordinate of several of them, and no sum crosses lanes. Each sum takes its
// terms in order, whichever tile it falls in.
#pragma once

#include <array>
#include <cstddef>

#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

/// A tile's sums fill the registers: 6 x 4 of AVX-512's 32, and 6 x 2 of the others' 16.
inline constexpr std::size_t tile_rows = 6;

constexpr std::size_t tile_vectors(std::size_t bytes) { return bytes == 64 ? 4 : 2; }

template <class T>
std::size_t panel_width(Level level) {
  return tile_vectors(vector_bytes(level)) * vector_bytes(level) / sizeof(T);
}

/// The operands of Tiles: rows and panels, each with `depth` coordinates.
template <class T>
struct TileJob {
  const T* rows;
  std::size_t row_count;
  std::size_t row_stride;
  const T* panels;
  std::size_t width;  // of all the panels together
  std::size_t depth;  // at least 1
};

/// The base of tile rules whose sums start from one row-major matrix and end in another.
template <class T>
struct MatrixSums {
  const T* initial;
  std::size_t initial_stride;
  T* out;
  std::size_t out_stride;

  template <class V>
  DBL_KERNEL void start(V& sum, std::size_t row, std::size_t first) const {
    load(sum, initial + row * initial_stride + first);
  }

  template <class V>
  DBL_KERNEL void finish(const V& sum, std::size_t row, std::size_t first) const {
    store(out + row * out_stride + first, sum);
  }
};

/// The tile rule of a matrix product.
template <class T>
struct Products : MatrixSums<T> {
  template <class Isa, class V>
  DBL_KERNEL static void add(V& sum, T value, const V& coordinates) {
    sum += value * coordinates;
  }
};

/// The kernel that applies a tile rule to each row and each SIMD vector of the panels: it calls
/// rule.start(), then rule.add() for every coordinate, then rule.finish().
struct Tiles {
  // By value, so that the stores cannot alias them.
  template <class Isa, class T, class Rule>
  DBL_KERNEL static void run(const TileJob<T> job, const Rule rule) {
    std::size_t row = 0;
    for (; row + tile_rows <= job.row_count; row += tile_rows)
      sweep<Isa, tile_rows>(job, rule, row);
    for (; row + 2 <= job.row_count; row += 2) sweep<Isa, 2>(job, rule, row);
    if (row < job.row_count) sweep<Isa, 1>(job, rule, row);
  }

  template <class Isa, std::size_t Rows, class T, class Rule>
  DBL_KERNEL static void sweep(const TileJob<T>& job, const Rule& rule, std::size_t row) {
    constexpr std::size_t step = tile_vectors(Isa::bytes) * lanes<T, Isa>;
    for (std::size_t first = 0; first < job.width; first += step)
      tile<Isa, Rows>(job, rule, row, first);
  }

  template <class Isa, std::size_t Rows, class T, class Rule>
  DBL_KERNEL static void tile(const TileJob<T>& job, const Rule& rule, std::size_t row,
                              std::size_t first) {
    constexpr std::size_t vectors = tile_vectors(Isa::bytes);
    constexpr std::size_t step = lanes<T, Isa>;
    std::array<std::array<Vector<T, Isa>, vectors>, Rows> sums;
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) rule.start(sums[r][v], row + r, first + v * step);
    }
    const T* panel = job.panels + first * job.depth;
    const T* const rows = job.rows + row * job.row_stride;
    std::size_t j = 0;
    do {  // at least once, which spares the compiler a second copy of the sums
      std::array<Vector<T, Isa>, vectors> coordinates;
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) load(coordinates[v], panel + v * step);
      DBL_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) {
        DBL_UNROLL
        for (std::size_t v = 0; v < vectors; ++v) {
          rule.template add<Isa>(sums[r][v], rows[r * job.row_stride + j], coordinates[v]);
        }
      }
      panel += vectors * step;
    } while (++j < job.depth);
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) rule.finish(sums[r][v], row + r, first + v * step);
    }
  }
};

}  // namespace dbl::simd
