// The learned metric of a model: from a user's rows to the space of the representatives.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "dbl/encode/encoder.hpp"
#include "dbl/learn/features.hpp"
#include "dbl/record.hpp"

namespace dbl {

/// A learned map in up to three steps: it encodes the rows, scales some or all of the columns, and
/// multiplies them by a factor. It borrows the arrays of its record.
class Embedding {
 public:
  /// The memory that apply() works in, and keeps from one call to the next.
  struct Scratch {
    std::vector<std::int64_t> positions;
    Encoder::Scratch encoder;
    SparseMatrix encoded, scaled;
    simd::Buffer<float> tiles, images;
  };

  /// `width` is that of a row, or 0 for strings.
  Embedding(const Record& record, std::size_t width) : width_(width) {
    if (!record.is_null("encoder"))
      width_ = encoder_.emplace(record.child("encoder"), width).features();
    record.require(encoder_ || !record.is_null("scaling"), "it neither encodes nor scales");
    rank_ = features_ = record.is_null("scaling") ? width_ : read_scaling(record.child("scaling"));
    if (record.is_null("factor")) {
      record.require(!scaling_.scales.empty() && scaling_.columns.empty(), "the factor is missing");
      return;
    }
    const auto factor = record.matrix<float>("factor", -1e9, 1e9);  // so that no image overflows
    record.require(factor.rows == features_, "the factor does not fit the features");
    rank_ = factor.columns;
    const std::size_t stride = detail::round_up(rank_, simd::row_padding);
    factor_.assign(factor.rows * stride, 0);
    for (std::size_t row = 0; row < factor.rows; ++row)
      std::copy_n(factor[row].data(), rank_, &factor_[row * stride]);
  }

  std::size_t rank() const { return rank_; }

  /// Returns a view of the scratch. A map that picks its columns ignores any beyond its width.
  DenseRows<float> apply(const AnyPoints& points, Scratch& scratch,
                         const Execution& execution) const {
    const std::size_t count = size_of(points);
    scratch.positions.resize(count);
    std::iota(scratch.positions.begin(), scratch.positions.end(), 0);
    Features features{encoded(points, scratch, execution),
                      scratch.positions,
                      width_,
                      scaling_.centres,
                      scaling_.scales,
                      limits_};
    if (!scaling_.columns.empty()) {
      scaling_.apply(features.rows, scratch.positions, scratch.scaled, execution);
      features = {scratch.scaled.view(), scratch.positions, features_, {}, {}};
    }
    scratch.images.resize(count * rank_);
    const float* const factor = factor_.empty() ? nullptr : factor_.data();
    float* const out = scratch.images.data();
    // Threads allocate tiles for themselves, which a server of single rows must not.
    count <= 64
        ? embed_serially(features, scratch.positions, factor, rank_, out, scratch.tiles, level_)
        : embed(features, scratch.positions, factor, rank_, out, execution, level_);
    return {out, count, rank_};
  }

 private:
  /// Returns the number of scaled columns.
  std::size_t read_scaling(const Record& record) {
    auto& [columns, centres, scales] = scaling_;
    centres = record.vector<double>("centres");
    scales = record.vector<double>("scales", 0);
    bool fits = centres.size() == width_ && scales.size() == width_;
    if (!record.is_null("columns")) {
      columns = record.vector<std::int64_t>("columns", 0, static_cast<double>(width_) - 1);
      fits = columns.size() == scales.size() && centres.size() <= scales.size() &&
             detail::ascends_below(columns.slice(centres.size(), columns.size() - centres.size()),
                                   width_);
    }
    if (!record.is_null("limits")) {
      limits_ = record.matrix<float>("limits", -1e9, 1e9);
      fits = fits && limits_.size() == 2 && limits_.columns == width_;
    }
    record.require(fits && !scales.empty(), "the scales do not fit the columns");
    return scales.size();
  }

  AnyRows encoded(const AnyPoints& points, Scratch& scratch, const Execution& execution) const {
    if (encoder_) {
      encoder_->apply(points, scratch.encoder, scratch.encoded, execution);
      return scratch.encoded.view();
    }
    const std::size_t width = columns_of(points, width_);
    detail::require(scaling_.columns.empty() ? width == width_ : width >= width_,
                    "a row has the wrong number of columns");
    return narrowed<AnyRows>(points);
  }

  std::optional<Encoder> encoder_;
  std::size_t width_;  // of the rows that are scaled
  SparseScaling scaling_;
  DenseRows<float> limits_;
  std::size_t features_;
  std::size_t rank_;
  simd::Buffer<float> factor_;
  simd::Level level_ = simd::active_level();
};

}  // namespace dbl
