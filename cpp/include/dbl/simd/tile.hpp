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

/// out[i][t] = start[i][t], then Term::add over j of rows[i][j] and coordinate j of vector t.
template <class T>
struct TileJob {
  const T* rows;
  std::size_t row_count;
  std::size_t row_stride;
  const T* panels;
  std::size_t width;  // a multiple of the panel width, and the stride of `out`
  std::size_t depth;
  const T* start;
  std::size_t start_stride;
  T* out;
};

struct Product {
  template <class V, class T>
  DBL_KERNEL static void add(V& sum, T value, const V& coordinates) {
    sum += value * coordinates;
  }
};

template <class Term>
struct Tiles {
  template <class Isa, class T>
  DBL_KERNEL static void run(const TileJob<T>& shared, Term term = {}) {
    const TileJob<T> job = shared;  // a copy that the stores cannot alias
    std::size_t row = 0;
    for (; row + tile_rows <= job.row_count; row += tile_rows) sweep<Isa, tile_rows>(job, term, row);
    for (; row + 2 <= job.row_count; row += 2) sweep<Isa, 2>(job, term, row);
    if (row < job.row_count) sweep<Isa, 1>(job, term, row);
  }

  template <class Isa, std::size_t Rows, class T>
  DBL_KERNEL static void sweep(const TileJob<T>& job, const Term& term, std::size_t row) {
    constexpr std::size_t step = tile_vectors(Isa::bytes) * lanes<T, Isa>;
    for (std::size_t first = 0; first < job.width; first += step) tile<Isa, Rows>(job, term, row, first);
  }

  template <class Isa, std::size_t Rows, class T>
  DBL_KERNEL static void tile(const TileJob<T>& job, const Term& term, std::size_t row, std::size_t first) {
    constexpr std::size_t vectors = tile_vectors(Isa::bytes);
    constexpr std::size_t step = lanes<T, Isa>;
    std::array<std::array<Vector<T, Isa>, vectors>, Rows> sums;
    const T* start = job.start + row * job.start_stride + first;
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r, start += job.start_stride) {
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) load(sums[r][v], start + v * step);
    }
    const T* panel = job.panels + first * job.depth;
    const T* const rows = job.rows + row * job.row_stride;
    for (std::size_t j = 0; j < job.depth; ++j, panel += vectors * step) {
      std::array<Vector<T, Isa>, vectors> coordinates;
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) load(coordinates[v], panel + v * step);
      DBL_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) {
        DBL_UNROLL
        for (std::size_t v = 0; v < vectors; ++v)
          term.add(sums[r][v], rows[r * job.row_stride + j], coordinates[v]);
      }
    }
    T* out = job.out + row * job.width + first;
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r, out += job.width) {
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) store(out + v * step, sums[r][v]);
    }
  }
};

}  // namespace dbl::simd
