// Search among dense rows of few columns, in any Lp distance.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/results.hpp"
#include "dbl/search/sorted_queries.hpp"

namespace dbl {

/// The searcher that splits at medians, into a complete binary tree. The root is node 1, and node i
/// has children 2 i and 2 i + 1. It holds a copy of the points in the order of its leaves.
template <class T>
class KdTree {
 public:
  static constexpr std::size_t block_size = 64;

  KdTree(const Minkowski& metric, const DenseRows<T>& points, std::vector<PointId> ids,
         const Execution& execution)
      : metric_(metric),
        columns_(points.columns),
        ids_(std::move(ids)),
        values_(ids_.size() * columns_) {
    while (leaves_ * leaf_size < ids_.size()) leaves_ *= 2;
    splits_.resize(leaves_);
    boxes_.resize(4 * leaves_ * columns_);
    parallel_for(execution, ids_.size(), 4096, [&](std::size_t i) {
      std::copy_n(points[ids_[i]].data(), columns_, &values_[i * columns_]);
    });
    for (std::size_t width = 1; width <= leaves_; width *= 2) {
      parallel_blocks(
          execution, width, 1 + width / 64, [] { return Scratch(); },
          [&](Scratch& scratch, std::size_t begin, std::size_t end) {
            for (std::size_t i = begin; i < end; ++i)
              build(width + i, start(i, width), start(i + 1, width), scratch);
          });
    }
  }

  bool wants_sorted_queries() const { return values_.size() * sizeof(T) > detail::cached_bytes; }

  /// One thread's depth-first search, which skips the boxes beyond the result's bound.
  class Worker {
   public:
    Worker(const KdTree& tree, std::size_t /*k*/)
        : tree_(&tree), query_(tree.metric_), corner_(tree.columns_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      evaluations_ = 0;
      detail::with_norm(tree_->metric_.p(), [&](const auto& norm) {
        for (ResultSet& result : results) {
          query_.prepare(queries[first++]);
          descend(norm, result);
        }
      });
      return evaluations_;
    }

    /// The leaf that holds the query.
    template <class Row>
    std::uint32_t locate(const Row& query) {
      query_.prepare(query);
      std::size_t node = 1;
      while (node < tree_->leaves_) {
        const Split& split = tree_->splits_[node];
        node = 2 * node + static_cast<std::size_t>(query_.values()[split.column] >= split.value);
      }
      return static_cast<std::uint32_t>(node);
    }

   private:
    template <class Norm>
    void descend(const Norm& norm, ResultSet& result) {
      const Span<const double> query = query_.values();
      pending_.assign(1, {1, 0});
      while (!pending_.empty()) {
        auto [node, gap] = pending_.back();
        pending_.pop_back();
        if (is_beyond(gap, result) || (node > 1 && is_beyond(distance_to_box(norm, node), result)))
          continue;
        while (node < tree_->leaves_) {
          const Split& split = tree_->splits_[node];
          const double offset = query[split.column] - split.value;
          node = 2 * node + static_cast<std::size_t>(offset >= 0);
          pending_.emplace_back(node ^ 1, std::abs(offset));
        }
        if (++visits_ % 1024 == 0) checkpoint();
        search_leaf(norm, node - tree_->leaves_, result);
      }
    }

    /// Whether a lower bound rules points out despite rounding, which an order below 1 magnifies.
    bool is_beyond(double lower, const ResultSet& result) const {
      return std::min(lower, largest_finite) * shrink_ - std::numeric_limits<double>::min() >
             result.bound();
    }

    template <class Norm>
    double distance_to_box(const Norm& norm, std::size_t node) {
      const Span<const double> query = query_.values();
      const T* const low = &tree_->boxes_[2 * node * query.size()];
      const T* const high = low + query.size();
      double sum = 0;
      for (std::size_t j = 0; j < query.size(); ++j) {
        corner_[j] = std::min<double>(std::max<double>(query[j], low[j]), high[j]);
        sum = norm.add(sum, query[j] - corner_[j]);
      }
      return detail::distance_from_sum(norm, sum, query, Span<const double>(corner_));
    }

    template <class Norm>
    void search_leaf(const Norm& norm, std::size_t leaf, ResultSet& result) {
      const Span<const double> query = query_.values();
      const std::size_t begin = tree_->start(leaf, tree_->leaves_);
      const std::size_t count = tree_->start(leaf + 1, tree_->leaves_) - begin;
      const DenseRows<T> rows{&tree_->values_[begin * query.size()], count, query.size()};
      std::array<Neighbor, leaf_size> admitted;
      std::size_t found = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const double sum = detail::dense_sum(norm, query.data(), rows[i].data(), query.size());
        const double distance = detail::distance_from_sum(norm, sum, query, rows[i]);
        admitted[found] = {distance, tree_->ids_[begin + i]};
        found += static_cast<std::size_t>(distance <= result.bound());
      }
      for (std::size_t i = 0; i < found; ++i) result.offer(admitted[i].distance, admitted[i].id);
      evaluations_ += count;
    }

    const KdTree* tree_;
    Minkowski::Query query_;
    double shrink_ = 1 - 4 * tree_->metric_.rounding() / std::min(tree_->metric_.p(), 1.0);
    std::vector<double> corner_;
    std::vector<std::pair<std::size_t, double>> pending_;  // nodes, with their gaps along one axis
    std::size_t evaluations_ = 0;
    std::size_t visits_ = 0;
  };

 private:
  static constexpr std::size_t leaf_size = 24;

  /// A node's cut. In `column`, the first child is at most `value` and the second at least that.
  struct Split {
    std::size_t column;
    double value;
  };

  /// One thread's buffers for reordering the points of a node.
  struct Scratch {
    std::vector<std::pair<T, PointId>> keys;
    std::vector<PointId> ids;
    std::vector<T> values;
  };

  /// The position of the first point of the i-th node in a level of `width` nodes.
  std::size_t start(std::size_t i, std::size_t width) const {
    return (i * ids_.size()) >> __builtin_ctzll(width);
  }

  void build(std::size_t node, std::size_t begin, std::size_t end, Scratch& scratch) {
    const std::size_t column = fit_box(node, begin, end);
    if (node >= leaves_) return;
    const std::size_t width = std::size_t{1} << (63 - __builtin_clzll(node));
    const std::size_t middle = start(2 * (node - width) + 1, 2 * width) - begin;
    scratch.keys.resize(end - begin);
    for (std::size_t i = begin; i < end; ++i)
      scratch.keys[i - begin] = {values_[i * columns_ + column], i - begin};
    const auto select = [&](const auto& is_less) {
      std::nth_element(scratch.keys.data(), &scratch.keys[middle],
                       scratch.keys.data() + scratch.keys.size(), is_less);
    };
    Pacer pacer;
    if (end - begin > 65536) {  // only a large node takes long enough to need checkpoints
      select([&](const auto& a, const auto& b) {
        pacer.advance(1);
        return a.first < b.first;
      });
    } else {
      select([](const auto& a, const auto& b) { return a.first < b.first; });
    }
    splits_[node] = {column, scratch.keys[middle].first};
    scratch.ids.assign(&ids_[begin], ids_.data() + end);
    scratch.values.assign(&values_[begin * columns_], values_.data() + end * columns_);
    for (std::size_t i = begin; i < end; ++i) {
      pacer.advance(1);
      const std::size_t from = scratch.keys[i - begin].second;
      ids_[i] = scratch.ids[from];
      for (std::size_t j = 0; j < columns_; ++j)
        values_[i * columns_ + j] = scratch.values[from * columns_ + j];
    }
  }

  /// Sets the node's bounding box, and returns the column in which it is widest.
  std::size_t fit_box(std::size_t node, std::size_t begin, std::size_t end) {
    T* const low = &boxes_[2 * node * columns_];
    T* const high = low + columns_;
    std::size_t widest = 0;
    for (std::size_t j = 0; j < columns_; ++j) {
      if (end - begin > 65536) checkpoint();
      T least = values_[begin * columns_ + j];
      T greatest = least;
      for (std::size_t i = begin + 1; i < end; ++i) {
        least = std::min(least, values_[i * columns_ + j]);
        greatest = std::max(greatest, values_[i * columns_ + j]);
      }
      low[j] = least;
      high[j] = greatest;
      if (greatest - least > high[widest] - low[widest]) widest = j;
    }
    return widest;
  }

  Minkowski metric_;
  std::size_t columns_;
  std::vector<PointId> ids_;
  std::vector<T> values_;
  std::size_t leaves_ = 1;
  std::vector<Split> splits_;
  std::vector<T> boxes_;  // each node's least coordinates, then its greatest
};

}  // namespace dbl
