// From a user's rows to the learned space: scale the columns, then apply a linear map.
//
// Dense and sparse rows with the same values give the same bits. A row's result depends neither on
// the other rows nor on the threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <variant>

#include "dbl/any_points.hpp"
#include "dbl/parallel.hpp"
#include "dbl/simd/rows.hpp"

namespace dbl {

namespace detail {

/// A gap gives 0. The limit keeps squared distances within the range of a float.
DBL_KERNEL float scaled(double value, double centre, double scale) {
  constexpr float limit = 1e9F;
  // Halves, so that the difference cannot overflow.
  const auto result = static_cast<float>((value / 2 - centre / 2) * scale) * 2;
  const float capped = result < limit ? result : limit;
  const float bounded = capped > -limit ? capped : -limit;
  return std::isnan(result) ? 0 : bounded;
}

}  // namespace detail

/// The scaling of rows that are mostly zeros. It keeps some columns, and numbers them from 0.
struct SparseScaling {
  /// First those that have a centre, then the others in ascending order.
  Span<const std::int64_t> columns;
  Span<const double> centres;
  Span<const double> scales;

  /// Replaces the rows of `out` with the scaled rows at `positions`.
  void apply(const AnyRows& rows, Span<const std::int64_t> positions, SparseMatrix& out,
             const Execution& execution = {}) const {
    out.clear();
    parallel_for(execution.serial(), positions.size(), 64, [&](std::size_t i) {
      const auto position = static_cast<std::size_t>(positions[i]);
      std::visit([&](const auto& typed) { append(typed[position], out); }, rows);
      out.end_row();
    });
  }

 private:
  void append(std::size_t kept, double value, SparseMatrix& out) const {
    const double centre = kept < centres.size() ? centres[kept] : 0;
    if (value != centre)
      out.append(static_cast<std::int64_t>(kept), detail::scaled(value, centre, scales[kept]));
  }

  template <class T>
  void append(Span<const T> row, SparseMatrix& out) const {
    for (std::size_t kept = 0; kept < columns.size(); ++kept)
      append(kept, row[static_cast<std::size_t>(columns[kept])], out);
  }

  void append(const SparseRow& row, SparseMatrix& out) const {
    for (std::size_t kept = 0; kept < centres.size(); ++kept) {
      const std::size_t place = detail::find_column(row, columns[kept]);
      append(kept, place < row.size() ? row.values[place] : 0, out);
    }
    const std::int64_t* next = columns.begin() + centres.size();
    for (std::size_t i = 0; i < row.size(); ++i) {
      next = std::lower_bound(next, columns.end(), row.columns[i]);
      if (next != columns.end() && *next == row.columns[i])
        append(static_cast<std::size_t>(next - columns.begin()), row.values[i], out);
    }
  }
};

/// A view of scaled rows, called examples. Example i is row positions[i].
struct Features {
  AnyRows rows;
  Span<const std::int64_t> positions;
  std::size_t columns = 0;
  /// One for each column, applied as a row is read, so that no scaled copy is needed. Both are
  /// empty for rows that come from a SparseScaling.
  Span<const double> centres;
  Span<const double> scales;
  /// Empty, or the lowest and then the highest that each scaled column may be.
  DenseRows<float> limits{};

  bool is_sparse() const { return scales.empty(); }

  /// The floats that one dense example takes.
  std::size_t stride() const {
    return is_sparse() ? 0 : detail::round_up(columns, simd::row_padding);
  }

  SparseRow sparse(std::int64_t example) const { return std::get<SparseRows>(rows)[at(example)]; }

  DBL_KERNEL void read(std::int64_t example, float* out) const {
    if (const auto* singles = std::get_if<DenseRows<float>>(&rows)) {
      read((*singles)[at(example)], out);
    } else if (const auto* doubles = std::get_if<DenseRows<double>>(&rows)) {
      read((*doubles)[at(example)], out);
    } else {
      read(sparse(example), out);
    }
    for (std::size_t j = 0; j < columns && limits.size() > 0; ++j)
      out[j] = std::min(std::max(out[j], limits.values[j]), limits.values[columns + j]);
    std::fill(out + columns, out + stride(), 0.0F);
  }

  /// Writes a row of `width` floats for each example: its product with `map`, which is columns x
  /// width, or with no map the dense example itself. `dense` receives stride() floats for each.
  template <class Isa>
  DBL_KERNEL void embed(Span<const std::int64_t> examples, const float* map, std::size_t width,
                        float* dense, float* out) const {
    if (is_sparse()) {
      std::fill_n(out, examples.size() * width, 0.0F);
      for (std::size_t i = 0; i < examples.size(); ++i) {
        const SparseRow row = sparse(examples[i]);
        for (std::size_t j = 0; j < row.size(); ++j) {
          simd::add_multiple<Isa>(out + i * width, static_cast<float>(row.values[j]),
                                  map + static_cast<std::size_t>(row.columns[j]) * width, width);
        }
      }
      return;
    }
    for (std::size_t i = 0; i < examples.size(); ++i)
      read(examples[i], (map == nullptr ? out : dense) + i * stride());
    if (map == nullptr) return;
    const simd::NarrowProduct product{dense, stride(), 1, columns, map, width, out};
    product.compute<Isa>(0, examples.size());
  }

 private:
  std::size_t at(std::int64_t example) const {
    return static_cast<std::size_t>(positions[static_cast<std::size_t>(example)]);
  }

  template <class T>
  DBL_KERNEL void read(Span<const T> row, float* out) const {
    for (std::size_t j = 0; j < columns; ++j)
      out[j] = detail::scaled(row[j], centres[j], scales[j]);
  }

  DBL_KERNEL void read(const SparseRow& row, float* out) const {
    for (std::size_t j = 0; j < columns; ++j) out[j] = detail::scaled(0, centres[j], scales[j]);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const auto j = static_cast<std::size_t>(row.columns[i]);
      out[j] = detail::scaled(row.values[i], centres[j], scales[j]);
    }
  }
};

/// Writes the first `rank` coordinates of each example in the learned space. `map` is as in
/// Features::embed(), with `rank` rounded up to simd::row_padding as its width.
inline void embed_serially(const Features& features, Span<const std::int64_t> examples,
                           const float* map, std::size_t rank, float* out,
                           simd::Buffer<float>& scratch, simd::Level level) {
  constexpr std::size_t tile = simd::NarrowProduct::tile_rows;
  const std::size_t width = detail::round_up(rank, simd::row_padding);
  scratch.resize(tile * (width + features.stride()));
  simd::run_lambda(level, [&](auto isa) DBL_LAMBDA {
    for (std::size_t first = 0; first < examples.size(); first += tile) {
      const auto some = examples.slice(first, std::min(tile, examples.size() - first));
      features.embed<decltype(isa)>(some, map, width, scratch.data() + tile * width,
                                    scratch.data());
      for (std::size_t i = 0; i < some.size(); ++i)
        std::copy_n(&scratch[i * width], rank, out + (first + i) * rank);
    }
  });
}

/// The same on several threads.
inline void embed(const Features& features, Span<const std::int64_t> examples, const float* map,
                  std::size_t rank, float* out, const Execution& execution = {},
                  simd::Level level = simd::active_level()) {
  const std::size_t work = features.columns + detail::round_up(rank, simd::row_padding);
  parallel_blocks(
      execution, examples.size(), simd::NarrowProduct::tile_rows * (1 + 8192 / work),
      [] { return simd::Buffer<float>(); },
      [&](simd::Buffer<float>& scratch, std::size_t begin, std::size_t end) {
        embed_serially(features, examples.slice(begin, end - begin), map, rank, out + begin * rank,
                       scratch, level);
      });
}

}  // namespace dbl
