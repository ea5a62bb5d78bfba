// Search in a cover tree, which cover_tree_builder.hpp builds.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/search/cover_tree_builder.hpp"
#include "dbl/search/reordered.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/search/sorted_queries.hpp"

namespace dbl {

/// The searcher that prunes by the triangle inequality. It serves any true metric.
template <class Metric, class Points>
class CoverTree {
 public:
  static constexpr std::size_t block_size = 16;

  CoverTree(Metric metric, const Points& points, std::vector<PointId> ids,
            const Execution& execution)
      : metric_(checked(std::move(metric))),
        layout_(detail::CoverTreeBuilder<Metric, Points>(metric_, points, std::move(ids))
                    .build(execution)),
        points_(points, layout_.ids, execution) {}

  const detail::CoverLayout& layout() const { return layout_; }
  bool wants_sorted_queries() const { return points_.copied_bytes() > detail::cached_bytes; }

  /// One thread's depth-first search, which visits the nearest centres first.
  class Worker {
   public:
    Worker(const CoverTree& tree, std::size_t /*k*/)
        : tree_(&tree), query_(tree.metric_), triangle_(tree.metric_.rounding()) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      evaluations_ = 0;
      for (ResultSet& result : results) {
        query_.prepare(queries[first++]);
        descend(result);
      }
      return evaluations_;
    }

    /// The first position of the leaf that the nearest centres lead to.
    template <class Point>
    std::uint32_t locate(const Point& query) {
      query_.prepare(query);
      const std::vector<Node>& nodes = tree_->layout_.nodes;
      const Node* node = nodes.data();
      while (!node->is_leaf) {
        std::array<PointId, max_children> centers;
        std::array<double, max_children> distances;
        for (std::size_t i = 0; i < node->count; ++i) centers[i] = nodes[node->first + i].center;
        measure(query_, tree_->points_.view(), {centers.data(), node->count}, infinity,
                distances.data());
        const double* nearest = std::min_element(distances.data(), distances.data() + node->count);
        node = &nodes[node->first] + (nearest - distances.data());
      }
      return node->first;
    }

   private:
    using Node = detail::CoverNode;
    static constexpr std::size_t max_children = detail::CoverLayout::max_children;

    /// A node whose centre has been offered. No point under it is nearer than `lower`.
    struct Visit {
      const Node* node;
      double distance;
      double lower;
    };

    void descend(ResultSet& result) {
      const Node* const root = tree_->layout_.nodes.data();
      const double distance = query_.distance(tree_->points_.view()[root->center], infinity);
      ++evaluations_;
      result.offer(distance, tree_->layout_.ids[root->center]);
      pending_.assign(1, {root, detail::Triangle::capped(distance), 0});
      while (!pending_.empty()) {
        const Visit visit = pending_.back();
        pending_.pop_back();
        if (visit.lower > result.bound()) continue;
        if (++visits_ % 64 == 0) checkpoint();
        if (visit.node->is_leaf) {
          search_leaf(visit, result);
        } else {
          open(visit, result);
        }
      }
    }

    void search_leaf(const Visit& visit, ResultSet& result) {
      const detail::CoverLayout& layout = tree_->layout_;
      const std::size_t end = std::size_t{visit.node->first} + visit.node->count;
      const double bound = result.bound();
      if (candidates_.size() < visit.node->count) candidates_.resize(visit.node->count);
      std::size_t count = 0;
      for (std::size_t i = visit.node->first; i < end; ++i) {
        candidates_[count] = static_cast<PointId>(i);
        count += static_cast<std::size_t>(
            triangle_.apart(visit.distance, layout.center_distances[i]) <= bound);
      }
      offer_all(query_, tree_->points_.view(), {candidates_.data(), count}, result,
                [&](PointId position) { return layout.ids[position]; });
      evaluations_ += count;
    }

    /// Measures the centres of the children that can still matter, and queues those children.
    void open(const Visit& visit, ResultSet& result) {
      const Node* const children = &tree_->layout_.nodes[visit.node->first];
      std::array<const Node*, max_children> nodes{children};
      std::array<PointId, max_children> centers;
      std::array<double, max_children> distances{visit.distance};
      std::size_t count = 1;
      double widest = 0;
      for (const Node* child = children + 1; child != children + visit.node->count; ++child) {
        const double to_center = triangle_.apart(visit.distance, child->parent_distance);
        nodes[count] = child;
        centers[count] = child->center;
        count +=
            static_cast<std::size_t>(triangle_.beyond(to_center, child->radius) <= result.bound());
        widest = std::max(widest, child->radius);
      }
      const double reach = triangle_.reach(widest, result.bound());
      measure(query_, tree_->points_.view(), {centers.data() + 1, count - 1}, reach,
              distances.data() + 1);
      evaluations_ += count - 1;
      double nearest = visit.distance;
      for (std::size_t i = 1; i < count; ++i) {
        result.offer(distances[i], tree_->layout_.ids[centers[i]]);
        distances[i] = detail::Triangle::capped(distances[i]);
        if (distances[i] <= reach) nearest = std::min(nearest, distances[i]);
      }
      const std::size_t queued = pending_.size();
      for (std::size_t i = 0; i < count; ++i) {
        // The second bound holds because a point is under its nearest centre.
        const double lower =
            std::max({visit.lower, triangle_.beyond(distances[i], nodes[i]->radius),
                      triangle_.beyond(distances[i], nearest) / 2});
        if (lower <= result.bound() && nodes[i]->count > 0)
          enqueue({nodes[i], distances[i], lower}, queued);
      }
    }

    /// Keeps the visits from `first` on sorted, with the nearest on top.
    void enqueue(const Visit& visit, std::size_t first) {
      std::size_t place = pending_.size();
      pending_.push_back(visit);
      for (; place > first && pending_[place - 1].distance < visit.distance; --place) {
        pending_[place] = pending_[place - 1];
      }
      pending_[place] = visit;
    }

    const CoverTree* tree_;
    typename Metric::Query query_;
    detail::Triangle triangle_;
    std::vector<Visit> pending_;
    std::vector<PointId> candidates_;
    std::size_t evaluations_ = 0;
    std::size_t visits_ = 0;
  };

 private:
  static Metric checked(Metric metric) {
    detail::require(metric.has_triangle_inequality(),
                    "the cover tree needs symmetry and the triangle inequality");
    return metric;
  }

  Metric metric_;
  detail::CoverLayout layout_;
  detail::Reordered<Points> points_;
};

}  // namespace dbl
