// A weighted graph, and Dijkstra's algorithm one node at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/points.hpp"

namespace dbl {

using NodeId = std::int64_t;

/// Row u holds the edges that leave node u: their ends and their finite, non-negative lengths.
using Graph = SparseRows;

namespace detail {

/// Settles the nodes around a start in order of distance. A restart costs what was visited.
class Dijkstra {
 public:
  explicit Dijkstra(std::size_t nodes) : distances_(nodes, infinity) {}

  void start(NodeId node) {
    for (const NodeId visited : visited_) at(visited) = infinity;
    visited_.clear();
    queue_.clear();
    relax(node, 0);
  }

  /// The distance of the next node to settle; infinity when none is left.
  double frontier() const { return queue_.empty() ? infinity : queue_.front().first; }

  /// Final when it is at most frontier(), and otherwise an upper bound.
  double distance(NodeId node) const { return distances_[static_cast<std::size_t>(node)]; }

  /// Settles and returns the next node. expand(node, distance) calls relax() for the node's edges.
  template <class Expand>
  NodeId settle(const Expand& expand) {
    if (++settled_ % 4096 == 0) checkpoint();
    const auto [so_far, node] = queue_.front();
    pop();
    expand(node, so_far);
    while (!queue_.empty() && queue_.front().first > distance(queue_.front().second)) pop();
    return node;
  }

  void relax(NodeId node, double distance) {
    if (distance >= at(node)) return;
    if (at(node) == infinity) visited_.push_back(node);
    at(node) = distance;
    queue_.emplace_back(distance, node);
    std::push_heap(queue_.begin(), queue_.end(), std::greater<>());
  }

 private:
  double& at(NodeId node) { return distances_[static_cast<std::size_t>(node)]; }

  void pop() {
    std::pop_heap(queue_.begin(), queue_.end(), std::greater<>());
    queue_.pop_back();
  }

  std::vector<double> distances_;
  std::vector<NodeId> visited_;
  std::vector<std::pair<double, NodeId>> queue_;
  std::size_t settled_ = 0;
};

}  // namespace detail
}  // namespace dbl
