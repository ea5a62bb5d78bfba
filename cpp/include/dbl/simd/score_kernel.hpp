// Float32 scores of queries against panels of points, in register tiles.
//
// A panel holds `panel_width` points column by column, so that one vector is one coordinate of
// several points and no sum crosses lanes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

template <class Isa>
inline constexpr std::size_t float_lanes = Isa::bytes / sizeof(float);

/// A tile's sums fill the registers: 6 x 4 of AVX-512's 32, and 6 x 2 of the others' 16.
inline constexpr std::size_t tile_queries = 6;
template <class Isa>
inline constexpr std::size_t tile_vectors = Isa::bytes == 64 ? 4 : 2;

struct PanelWidth {
  template <class Isa>
  DBL_KERNEL static std::size_t run() {
    return tile_vectors<Isa> * float_lanes<Isa>;
  }
};

inline std::size_t panel_width(Level level) { return run<PanelWidth>(level); }

struct Product {
  template <class V>
  DBL_KERNEL static void add(V& sum, float query, const V& point) {
    sum += query * point;
  }
};

template <class V>
DBL_KERNEL void drop_signs(V& values) {
  using Bits = typename VectorOf<std::uint32_t, sizeof(V)>::Type;
  values = reinterpret_cast<V>(reinterpret_cast<Bits>(values) & 0x7FFFFFFFU);
}

struct AbsoluteSum {
  template <class V>
  DBL_KERNEL static void add(V& sum, float query, const V& point) {
    V difference = point - query;
    drop_signs(difference);
    sum += difference;
  }
};

struct AbsoluteMax {
  template <class V>
  DBL_KERNEL static void add(V& sum, float query, const V& point) {
    V difference = point - query;
    drop_signs(difference);
    sum = sum > difference ? sum : difference;
  }
};

struct ScoreJob {
  const float* queries;  // row-major
  std::size_t query_count;
  const float* panels;
  const float* biases;      // where each point's score starts
  std::size_t point_count;  // a multiple of the panel width
  std::size_t columns;
  float* scores;  // query_count x point_count
};

template <class Term>
struct Scores {
  template <class Isa>
  DBL_KERNEL static void run(const ScoreJob& job) {
    std::size_t query = 0;
    for (; query + tile_queries <= job.query_count; query += tile_queries) {
      rows<Isa, tile_queries>(job, query);
    }
    for (; query + 2 <= job.query_count; query += 2) rows<Isa, 2>(job, query);
    if (query < job.query_count) rows<Isa, 1>(job, query);
  }

  template <class Isa, std::size_t Rows>
  DBL_KERNEL static void rows(const ScoreJob& job, std::size_t query) {
    const ScoreJob own = job;  // a copy that the stores cannot alias
    for (std::size_t point = 0; point < own.point_count; point += PanelWidth::run<Isa>()) {
      tile<Isa, Rows>(own, query, point);
    }
  }

  template <class Isa, std::size_t Rows>
  DBL_KERNEL static void tile(const ScoreJob& job, std::size_t query, std::size_t point) {
    constexpr std::size_t lanes = float_lanes<Isa>;
    constexpr std::size_t vectors = tile_vectors<Isa>;
    using Floats = Vector<float, Isa>;
    std::array<std::array<Floats, vectors>, Rows> sums;
    DBL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      Floats bias;
      load(bias, job.biases + point + v * lanes);
      DBL_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) sums[r][v] = bias;
    }
    const float* panel = job.panels + point * job.columns;
    const float* const queries = job.queries + query * job.columns;
    for (std::size_t j = 0; j < job.columns; ++j, panel += vectors * lanes) {
      std::array<Floats, vectors> coordinates;
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) load(coordinates[v], panel + v * lanes);
      DBL_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) {
        DBL_UNROLL
        for (std::size_t v = 0; v < vectors; ++v) {
          Term::add(sums[r][v], queries[r * job.columns + j], coordinates[v]);
        }
      }
    }
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      DBL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) {
        store(job.scores + (query + r) * job.point_count + point + v * lanes, sums[r][v]);
      }
    }
  }
};

}  // namespace dbl::simd
