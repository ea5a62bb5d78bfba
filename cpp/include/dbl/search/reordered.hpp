// A point set in a searcher's own order: view()[i] is points[ids[i]].
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::detail {

/// A reordered list of what the set's operator[] returns, which is a view or a small value.
template <class Points>
class Reordered {
 public:
  Reordered(const Points& points, Span<const PointId> ids, const Execution& /*execution*/) {
    points_.reserve(ids.size());
    for (const PointId id : ids) points_.push_back(points[id]);
  }

  const auto& view() const { return points_; }
  static std::size_t copied_bytes() { return 0; }

 private:
  std::vector<std::decay_t<decltype(std::declval<const Points&>()[0])>> points_;
};

/// A reordered copy of dense rows, whose distances cost less than scattered reads would.
template <class T>
class Reordered<DenseRows<T>> {
 public:
  Reordered(const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution)
      : rows_(ids.size()), columns_(points.columns), values_(rows_ * columns_) {
    parallel_for(execution, rows_, 4096, [&](std::size_t i) {
      std::copy_n(points[ids[i]].data(), columns_, &values_[i * columns_]);
    });
  }

  DenseRows<T> view() const { return {values_.data(), rows_, columns_}; }
  std::size_t copied_bytes() const { return values_.size() * sizeof(T); }

 private:
  std::size_t rows_;
  std::size_t columns_;
  simd::Buffer<T> values_;
};

}  // namespace dbl::detail
