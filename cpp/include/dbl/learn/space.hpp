// The part of training that moves: the map, the representatives' positions and the axes' lengths.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "dbl/learn/features.hpp"
#include "dbl/learn/table.hpp"

namespace dbl {

/// A view of the arrays that define distances. The squared distance from example x to
/// representative j is the sum over the axes t of exp(stretch[t]) (x map - positions[j])[t]^2.
struct Space {
  Features features;
  /// With no rows, the examples are taken as they are, and nothing is stretched.
  Parameters map;
  Parameters positions;
  /// This one row rescales examples and positions together, which a step of the map cannot do.
  Parameters stretch;
  /// Each representative's distance to those around it is the unit of its steps.
  const float* spacings = nullptr;
};

namespace detail {

/// A Space with its gradients. Each example of a batch has a slot, and threads may work on
/// different slots at the same time.
class TrainableSpace {
 public:
  TrainableSpace(const Space& space, std::size_t slots)
      : features_(space.features),
        width_(space.positions.width),
        map_(space.map, 0),
        positions_(space.positions, 1, space.spacings),
        stretch_(space.stretch, 0),
        axis_weights_(width_),
        dense_(has_map() ? slots * features_.stride() : 0),
        points_(slots * width_),
        by_point_(points_.size()),
        by_stretch_(points_.size()) {}

  Table& map() { return map_; }
  Table& positions() { return positions_; }
  Table& stretch() { return stretch_; }
  bool has_map() const { return map_.parameters().rows > 0; }
  /// Returns about how many multiplications one example takes.
  std::size_t cost(std::size_t k) const { return width_ * (k + map_.parameters().rows); }

  void begin_batch() {
    for (std::size_t t = 0; t < width_; ++t)
      axis_weights_[t] = std::exp(stretch_.parameters()[0][t]);
  }

  template <class Isa>
  DBL_KERNEL void embed(Span<const std::int64_t> examples, std::size_t first_slot) {
    const float* const map = has_map() ? map_.parameters().values : nullptr;
    float* const dense = has_map() ? dense_.data() + first_slot * features_.stride() : nullptr;
    features_.embed<Isa>(examples, map, width_, dense, &points_[first_slot * width_]);
  }

  template <class Isa>
  DBL_KERNEL void measure(std::size_t slot, Span<const std::int64_t> neighbours,
                          float* squares) const {
    for (std::size_t rank = 0; rank < neighbours.size(); ++rank) {
      simd::Vector<float, Isa> sum{};
      for (std::size_t t = 0; t < width_; t += simd::lanes<float, Isa>) {
        const Offset<Isa> offset(*this, slot, neighbours[rank], t);
        sum += offset.plain * offset.weighted;
      }
      squares[rank] = simd::reduce<simd::Total>(sum);
    }
  }

  /// Turns the loss's derivatives by the squared distances into those by the point and the stretch.
  template <class Isa>
  DBL_KERNEL void differentiate(std::size_t slot, Span<const std::int64_t> neighbours,
                                const float* by_square) {
    if (!has_map()) return;
    for (std::size_t t = 0; t < width_; t += simd::lanes<float, Isa>) {
      simd::Vector<float, Isa> by_point{};
      simd::Vector<float, Isa> by_stretch{};
      for (std::size_t rank = 0; rank < neighbours.size(); ++rank) {
        const Offset<Isa> offset(*this, slot, neighbours[rank], t);
        by_point += by_square[rank] * offset.weighted;
        by_stretch += by_square[rank] * offset.weighted * offset.plain;
      }
      simd::store(&by_point_[slot * width_ + t], 2 * by_point);
      simd::store(&by_stretch_[slot * width_ + t], by_stretch);
    }
  }

  template <class Isa>
  DBL_KERNEL void gather_position(std::size_t slot, std::int64_t neighbour, float by_square) {
    float* const gradient = positions_.touch(static_cast<std::size_t>(neighbour));
    for (std::size_t t = 0; t < width_; t += simd::lanes<float, Isa>) {
      simd::Vector<float, Isa> sum;
      simd::load(sum, gradient + t);
      simd::store(gradient + t,
                  sum - 2 * by_square * Offset<Isa>(*this, slot, neighbour, t).weighted);
    }
  }

  template <class Isa>
  DBL_KERNEL void gather_stretch(std::size_t slots) {
    for (std::size_t slot = 0; slot < slots && has_map(); ++slot)
      simd::add_multiple<Isa>(stretch_.touch(0), 1, &by_stretch_[slot * width_], width_);
  }

  template <class Isa>
  DBL_KERNEL void gather_map(Span<const std::int64_t> examples, RowRange columns) {
    if (columns.begin == columns.end) return;
    if (!features_.is_sparse()) {
      for (std::size_t column = columns.begin; column < columns.end; ++column) map_.touch(column);
      const simd::NarrowProduct product{dense_.data() + columns.begin,
                                        1,
                                        features_.stride(),
                                        examples.size(),
                                        by_point_.data(),
                                        width_,
                                        map_.touch(columns.begin)};
      return product.compute<Isa>(0, columns.end - columns.begin);
    }
    for (std::size_t slot = 0; slot < examples.size(); ++slot) {
      const SparseRow row = features_.sparse(examples[slot]);
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (!columns.holds(row.columns[i])) continue;
        simd::add_multiple<Isa>(map_.touch(static_cast<std::size_t>(row.columns[i])),
                                static_cast<float>(row.values[i]), &by_point_[slot * width_],
                                width_);
      }
    }
  }

  /// After its step, a row of the map loses the share `decay` of its length and then `shrinkage`
  /// more. The second is the group lasso, which switches useless columns off.
  template <class Isa>
  DBL_KERNEL void descend_map(RowRange columns, float rate, float decay, float shrinkage) {
    map_.descend<Isa>(columns, rate, [&](std::size_t column) DBL_LAMBDA {
      float* const row = map_.parameters()[column];
      const float length = std::sqrt(simd::dot<Isa>(row, row, width_));
      simd::multiply<Isa>(row, length > shrinkage ? (1 - decay) * (1 - shrinkage / length) : 0,
                          width_);
    });
  }

 private:
  /// One vector of the difference between an example and a position.
  template <class Isa>
  struct Offset {
    DBL_KERNEL Offset(const TrainableSpace& space, std::size_t slot, std::int64_t neighbour,
                      std::size_t t) {
      simd::Vector<float, Isa> position;
      simd::load(position, space.positions_.parameters()[static_cast<std::size_t>(neighbour)] + t);
      simd::load(plain, &space.points_[slot * space.width_ + t]);
      simd::load(weighted, &space.axis_weights_[t]);
      plain -= position;
      weighted *= plain;
    }

    simd::Vector<float, Isa> plain;
    simd::Vector<float, Isa> weighted;
  };

  Features features_;
  std::size_t width_;
  Table map_;
  Table positions_;
  Table stretch_;
  simd::Buffer<float> axis_weights_;
  simd::Buffer<float> dense_;
  simd::Buffer<float> points_;
  simd::Buffer<float> by_point_;
  simd::Buffer<float> by_stretch_;
};

}  // namespace detail
}  // namespace dbl
