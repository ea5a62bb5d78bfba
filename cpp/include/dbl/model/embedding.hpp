// The learned metric of a model: from a user's rows to the space of the representatives.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "dbl/learn/features.hpp"
#include "dbl/record.hpp"

namespace dbl {

/// A learned map, which scales some or all of the columns and then multiplies them by a factor.
/// It borrows the arrays of its record.
class Embedding {
 public:
  /// The memory that apply() works in, and keeps from one call to the next.
  struct Scratch {
    std::vector<std::int64_t> positions;
    SparseMatrix scaled;
    simd::Buffer<float> tiles, images;
  };

  Embedding(const Record& record, std::size_t width)
      : width_(width),
        scaling_{{}, record.vector<double>("centres"), record.vector<double>("scales", 0)} {
    auto& [columns, centres, scales] = scaling_;
    rank_ = scales.size();
    record.require(rank_ > 0 && record.vector<float>("variances", 0).size() == rank_,
                   "the variances do not fit the scales");
    if (!record.is_null("factor")) {
      const auto factor = record.matrix<float>("factor", -1e9, 1e9);  // so that no image overflows
      record.require(factor.rows == scales.size(), "the factor does not fit the scales");
      rank_ = factor.columns;
      const std::size_t stride = detail::round_up(rank_, simd::row_padding);
      factor_.assign(factor.rows * stride, 0);
      for (std::size_t row = 0; row < factor.rows; ++row)
        std::copy_n(factor[row].data(), rank_, &factor_[row * stride]);
    }
    bool fits = centres.size() == width && scales.size() == width;
    if (!record.is_null("columns")) {
      columns = record.vector<std::int64_t>("columns", 0, static_cast<double>(width) - 1);
      fits = !factor_.empty() && columns.size() == scales.size() &&
             centres.size() <= scales.size() &&
             detail::ascends_below(columns.slice(centres.size(), columns.size() - centres.size()),
                                   width);
    }
    record.require(fits, "the scales do not fit the columns");
  }

  std::size_t rank() const { return rank_; }

  /// Returns a view of the scratch. A map that picks its columns ignores any beyond its width.
  DenseRows<float> apply(const AnyPoints& points, Scratch& scratch,
                         const Execution& execution) const {
    const std::size_t count = size_of(points);
    const std::size_t width = columns_of(points, width_);
    const bool picks_columns = !scaling_.columns.empty();
    detail::require(picks_columns ? width >= width_ : width == width_,
                    "a row has the wrong number of columns");
    scratch.positions.resize(count);
    std::iota(scratch.positions.begin(), scratch.positions.end(), 0);
    Features features{narrowed<AnyRows>(points), scratch.positions, width_, scaling_.centres,
                      scaling_.scales};
    if (picks_columns) {
      scaling_.apply(features.rows, scratch.positions, scratch.scaled, execution);
      features = {scratch.scaled.view(), scratch.positions, scaling_.columns.size(), {}, {}};
    }
    scratch.images.resize(count * rank_);
    const float* const factor = factor_.empty() ? nullptr : factor_.data();
    float* const out = scratch.images.data();
    // Threads allocate tiles for themselves, which a server of single rows must not.
    count == 1
        ? embed_serially(features, scratch.positions, factor, rank_, out, scratch.tiles, level_)
        : embed(features, scratch.positions, factor, rank_, out, execution, level_);
    return {out, count, rank_};
  }

 private:
  std::size_t width_;
  SparseScaling scaling_;
  std::size_t rank_;
  simd::Buffer<float> factor_;
  simd::Level level_ = simd::active_level();
};

}  // namespace dbl
