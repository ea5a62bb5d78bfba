// The last step of a dense scan: float64 distances to the points that the scores left.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/results.hpp"
#include "dbl/simd/rank_kernel.hpp"

namespace dbl::detail {

/// The shortlists of several queries, measured together so that short ones still fill the lanes.
template <class T>
class ExactPass {
 public:
  /// Takes up to `most_queries` between two calls of measure().
  ExactPass(const Minkowski& metric, const DenseRows<T>& points, std::size_t most_queries)
      : metric_(&metric), points_(points), queries_(most_queries * points.columns) {}

  /// Lists the points id_of(0) to id_of(count - 1) for a query.
  template <class Row, class IdOf>
  void add(const Row& query, ResultSet& result, std::size_t count, const IdOf& id_of) {
    double* const values = &queries_[lists_.size() * points_.columns];
    metric_->widen(query, values);
    if (pairs_.size() < pair_count_ + count) {
      pairs_.resize(2 * (pair_count_ + count));
      distances_.resize(pairs_.size());
    }
    for (std::size_t i = 0; i < count; ++i) pairs_[pair_count_ + i] = {values, id_of(i)};
    pair_count_ += count;
    lists_.emplace_back(&result, pair_count_);
  }

  /// Offers every listed point to its query's result, and empties the lists.
  void measure() {
    for (std::size_t first = 0; first < pair_count_; first += batch) {
      if (first > 0) checkpoint();
      metric_->distances(Pairs{{&pairs_[first], std::min(batch, pair_count_ - first)}, points_},
                         &distances_[first]);
    }
    std::size_t first = 0;
    for (const auto& [result, end] : lists_) {
      for (; first < end; first = std::min(first + batch, end)) {
        offer(first, std::min(batch, end - first), *result);
      }
    }
    clear();
  }

  void clear() {
    lists_.clear();
    pair_count_ = 0;
  }

 private:
  static constexpr std::size_t batch = simd::RoughOrder::max_size;

  /// A query, widened to doubles, and one of the points on its shortlist.
  struct Pair {
    const double* query;
    PointId id;
  };

  /// A batch of pairs, in the form that Minkowski::distances() reads.
  struct Pairs {
    Span<const Pair> pairs;
    DenseRows<T> points;

    std::size_t size() const { return pairs.size(); }
    const double* query(std::size_t i) const { return pairs[i].query; }
    const T* point(std::size_t i) const { return points[pairs[i].id].data(); }
  };

  /// Offers a batch in nearly ascending order, so that the result has little to sort.
  void offer(std::size_t first, std::size_t count, ResultSet& result) const {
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
  std::vector<std::pair<ResultSet*, std::size_t>> lists_;  // each result, and where its pairs end
  std::vector<Pair> pairs_;
  std::vector<double> distances_;
  std::size_t pair_count_ = 0;
};

}  // namespace dbl::detail
