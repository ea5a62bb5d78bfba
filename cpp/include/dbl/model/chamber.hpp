// A chamber: a small parliament in a space of its own, all of whose representatives get a share.
//
// The share of one at distance d is in proportion to (1 + d^2)^-4. That is nearly a Gaussian among
// the representatives, and far from them it evens out where a Gaussian would pick the nearest. With
// no neighbours to select, a tile of rows takes only a few small matrix products.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "dbl/points.hpp"
#include "dbl/simd/rows.hpp"

namespace dbl {

/// The sizes of a chamber. With slopes, a representative's label for each score is a linear
/// function: `rank` slopes, and then its value at the representative's own position.
struct ChamberShape {
  std::size_t size = 0;
  std::size_t rank = 0;
  std::size_t scores = 0;
  bool has_slopes = false;

  std::size_t terms() const { return has_slopes ? rank + 1 : 1; }
  std::size_t label_width() const { return scores * terms(); }
};

namespace detail {

/// A tile of rows on its way through a chamber. Each matrix has a column for each row, and `width`
/// is a multiple of simd::row_padding. A row's result does not depend on the others.
struct ChamberTile {
  ChamberTile(const ChamberShape& largest, std::size_t most_rows)
      : points((largest.rank + 1) * most_rows),
        weights(largest.size * most_rows),
        inverses(weights.size()),
        scales(most_rows),
        pooled(largest.label_width() * most_rows) {}

  /// Takes the coordinates of `count` rows that lie `stride` floats apart. The limit keeps every
  /// later number within the range of a float.
  DBL_KERNEL void load(const float* rows, std::size_t stride, std::size_t count, std::size_t rank) {
    width = round_up(count, simd::row_padding);
    std::fill_n(points.data(), rank * width, 0.0F);
    for (std::size_t i = 0; i < count; ++i)
      for (std::size_t t = 0; t < rank; ++t) points[t * width + i] = rows[i * stride + t];
    for (float& value : Span(points.data(), rank * width)) {
      value = value < 300 ? value : 300;
      value = value > -300 ? value : -300;
    }
    std::fill_n(&points[rank * width], width, 1.0F);
  }

  std::size_t width = 0;
  simd::Buffer<float> points;    // the coordinates, and then a row of ones
  simd::Buffer<float> weights;   // the shares, before they are scaled
  simd::Buffer<float> inverses;  // 1 / (1 + d^2)
  simd::Buffer<float> scales;    // what makes the shares add up to 1
  simd::Buffer<float> pooled;    // the mean of the labels, by those shares
};

/// A chamber's positions and labels, in the form that makes both linear in a row's coordinates.
class Chamber {
 public:
  explicit Chamber(const ChamberShape& shape)
      : shape_(shape),
        anchors_(shape.size * (shape.rank + 1)),
        labels_(shape.size * shape.label_width()) {}

  const ChamberShape& shape() const { return shape_; }
  /// A row for each representative c: -2 c, and then 1 + |c|^2.
  const float* anchors() const { return anchors_.data(); }
  /// As they were given, except that a linear function ends with its value at the origin.
  const float* labels() const { return labels_.data(); }

  /// The rows of both may be padded.
  template <class Rows>
  DBL_KERNEL void assign(const Rows& positions, const Rows& labels) {
    const std::size_t rank = shape_.rank;
    for (std::size_t j = 0; j < shape_.size; ++j) {
      const float* const position = &positions[j][0];
      float* const anchor = &anchors_[j * (rank + 1)];
      float* const label = &labels_[j * shape_.label_width()];
      for (std::size_t t = 0; t < rank; ++t) anchor[t] = -2 * position[t];
      anchor[rank] = 1 + inner(position, position);
      std::copy_n(&labels[j][0], shape_.label_width(), label);
      for (std::size_t score = 0; score < shape_.scores && shape_.has_slopes; ++score)
        label[score * (rank + 1) + rank] -= inner(label + score * (rank + 1), position);
    }
  }

  /// Adds `factor` times the chamber's scores to a matrix of scores x tile.width.
  template <class Isa>
  DBL_KERNEL void add_scores(ChamberTile& tile, float factor, float* scores) const {
    const std::size_t width = tile.width;
    const std::size_t depth = shape_.rank + 1;
    simd::NarrowProduct{anchors(), depth, 1, depth, tile.points.data(), width, tile.weights.data()}
        .compute<Isa>(0, shape_.size);
    for (std::size_t i = 0; i < width; i += simd::lanes<float, Isa>) weigh<Isa>(tile, i);
    simd::NarrowProduct{
        labels(),          1, shape_.label_width(), shape_.size, tile.weights.data(), width,
        tile.pooled.data()}
        .compute<Isa>(0, shape_.label_width());
    for (std::size_t row = 0; row < shape_.label_width(); ++row) {
      float* __restrict const pooled = &tile.pooled[row * width];
      float* __restrict const sums = scores + row / shape_.terms() * width;
      const float* const by = term(tile, row);
      for (std::size_t i = 0; i < width; i += simd::lanes<float, Isa>) {
        const auto mean = Floats<Isa>::at(pooled + i) * Floats<Isa>::at(&tile.scales[i]);
        Floats<Isa>::at(pooled + i) = mean;
        Floats<Isa>::at(sums + i) += factor * mean * Floats<Isa>::at(by + i);
      }
    }
  }

  /// From a representative to a point, without the cancellation of the products in add_scores().
  double distance(std::size_t representative, const float* point) const {
    const float* const anchor = &anchors_[representative * (shape_.rank + 1)];
    float sum = 0;
    for (std::size_t t = 0; t < shape_.rank; ++t)
      sum += (point[t] + anchor[t] / 2) * (point[t] + anchor[t] / 2);
    return std::sqrt(sum);
  }

  /// Returns what a column of the labels is multiplied by: a coordinate, or the ones.
  const float* term(const ChamberTile& tile, std::size_t column) const {
    return &tile.points[(shape_.has_slopes ? column % shape_.terms() : shape_.rank) * tile.width];
  }

 private:
  template <class Isa>
  using Floats = simd::Aligned<Isa>;

  float inner(const float* first, const float* second) const {
    float sum = 0;
    for (std::size_t t = 0; t < shape_.rank; ++t) sum += first[t] * second[t];
    return sum;
  }

  /// Turns the products with the anchors into weights, for one vector of rows.
  template <class Isa>
  DBL_KERNEL void weigh(ChamberTile& tile, std::size_t first) const {
    using Vector = simd::Vector<float, Isa>;
    const std::size_t width = tile.width;
    float* const weights = &tile.weights[first];
    float* const inverses = &tile.inverses[first];
    Vector square{};
    for (std::size_t t = 0; t < shape_.rank; ++t) {
      const Vector& value = Floats<Isa>::at(&tile.points[t * width + first]);
      square += value * value;
    }
    Vector total{};
    for (std::size_t at = 0, end = shape_.size * width; at < end; at += width) {
      Vector weight = Floats<Isa>::at(weights + at) + square;
      simd::Greatest::fold(weight, Vector{} + 1);  // which rounding can undercut
      simd::Least::fold(weight, Vector{} + 1e6F);
      Floats<Isa>::at(inverses + at) = weight = 1 / weight;
      weight *= weight;
      total += Floats<Isa>::at(weights + at) = weight * weight;
    }
    Floats<Isa>::at(&tile.scales[first]) = 1 / total;
  }

  ChamberShape shape_;
  simd::Buffer<float> anchors_;
  simd::Buffer<float> labels_;
};

}  // namespace detail
}  // namespace dbl
