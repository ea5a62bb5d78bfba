// Measures the shortlists of several queries together, so that even one point each fills the lanes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/nearest.hpp"
#include "dbl/simd/rank_kernel.hpp"

namespace dbl::detail {

template <class T>
class Finalists {
 public:
  /// Takes up to `most_queries` between two calls of measure().
  Finalists(const Minkowski& metric, const DenseRows<T>& points, std::size_t most_queries)
      : metric_(&metric), points_(points), queries_(most_queries * points.columns) {}

  /// Lists the points id_of(0) to id_of(count - 1) for a query.
  template <class Row, class IdOf>
  void add(const Row& query, Nearest& result, std::size_t count, const IdOf& id_of) {
    double* const values = &queries_[lists_.size() * points_.columns];
    metric_->widen(query, values);
    if (pairs_.size() < size_ + count) {
      pairs_.resize(2 * (size_ + count));
      distances_.resize(pairs_.size());
    }
    for (std::size_t i = 0; i < count; ++i) pairs_[size_ + i] = {values, id_of(i)};
    size_ += count;
    lists_.push_back({&result, size_});
  }

  /// Offers every listed point to its query's result, and empties the lists.
  void measure() {
    for (std::size_t first = 0; first < size_; first += batch) {
      if (first > 0) checkpoint();
      metric_->distances(Pairs{{&pairs_[first], std::min(batch, size_ - first)}, points_},
                         &distances_[first]);
    }
    std::size_t first = 0;
    for (const List& list : lists_) {
      for (; first < list.end; first = std::min(first + batch, list.end)) {
        offer(first, std::min(batch, list.end - first), *list.result);
      }
    }
    clear();
  }

  void clear() {
    lists_.clear();
    size_ = 0;
  }

 private:
  static constexpr std::size_t batch = simd::RoughOrder::max_size;

  struct Pair {
    const double* query;
    PointId id;
  };

  struct Pairs {
    Span<const Pair> pairs;
    DenseRows<T> points;

    std::size_t size() const { return pairs.size(); }
    const double* query(std::size_t i) const { return pairs[i].query; }
    const T* point(std::size_t i) const { return points[pairs[i].id].data(); }
  };

  struct List {
    Nearest* result;
    std::size_t end;
  };

  /// Offers in ascending order shift nothing.
  void offer(std::size_t first, std::size_t count, Nearest& result) const {
    std::array<std::uint8_t, batch> order;
    order[0] = 0;
    if (count > 1)
      simd::run<simd::RoughOrder>(metric_->level(), Span(&distances_[first], count), order.data());
    for (std::size_t i = 0; i < count; ++i)
      result.offer(distances_[first + order[i]], pairs_[first + order[i]].id);
  }

  const Minkowski* metric_;
  DenseRows<T> points_;
  simd::Buffer<double> queries_;
  std::vector<List> lists_;
  std::vector<Pair> pairs_;
  std::vector<double> distances_;
  std::size_t size_ = 0;
};

}  // namespace dbl::detail
