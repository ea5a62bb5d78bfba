// Search among the nodes of a graph, with the answer for every node found in advance.
//
// Labels (distance, point) spread from all points at once, in order of distance. A node drops a
// label once k others are sure to beat it on any path through that node. One beats another for
// sure if it is no further and has a lower id, or if it leads by more than rounding can undo:
// two sums that differ in the last bit can tie one edge later, and then the id decides.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <queue>
#include <stdexcept>
#include <vector>

#include "dbl/search/graph_scan.hpp"

namespace dbl {

/// The error that a GraphTable throws when its build passes the time limit.
struct OutOfTime : std::runtime_error {
  OutOfTime() : std::runtime_error("the table was not finished in time") {}
};

/// The searcher that stores k labels at each node, and answers up to that k. Its serial build can
/// be limited to `seconds`, as inexact lengths over a vast range make nodes keep many more labels.
class GraphTable {
 public:
  static constexpr std::size_t block_size = 256;

  GraphTable(const ShortestPath& metric, const Nodes& points, const std::vector<PointId>& ids,
             const Execution& execution, std::size_t k, double seconds = infinity)
      : k_(k), slack_(metric.slack()), labels_(metric.backward().size()) {
    detail::require(k > 0, "k must be positive");
    parallel_for(execution.serial(), 1, 1, [&](std::size_t /*task*/) {
      Queue queue;
      for (const PointId id : ids) arrive({{0, id}, points[id]}, queue);
      spread(metric.backward(), queue, seconds);
    });
  }

  /// A reader of the table, which checks that it holds enough labels for k.
  class Worker {
   public:
    Worker(const GraphTable& table, std::size_t k) : table_(&table) {
      detail::require(k > 0, "a table of the nearest points cannot be searched by radius");
      detail::require(k <= table.k_, "k is above the one that the table was built for");
    }

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) const {
      for (ResultSet& result : results) {
        for (const Neighbor& label : table_->labels_[static_cast<std::size_t>(queries[first++])]) {
          if (!result.offer(label.distance, label.id)) break;
        }
      }
      return 0;
    }

   private:
    const GraphTable* table_;
  };

 private:
  /// A label that has reached a node, and has yet to spread along its edges.
  struct Arrival {
    Neighbor label;
    NodeId node;

    bool operator>(const Arrival& other) const { return other.label < label; }
  };

  /// A priority queue. Arrivals that come in order, as with equally long edges, skip its heap.
  class Queue {
   public:
    bool empty() const { return ordered_.empty() && others_.empty(); }

    void push(const Arrival& arrival) {
      if (!ordered_.empty() && ordered_.back() > arrival) {
        others_.push(arrival);
      } else {
        ordered_.push_back(arrival);
      }
    }

    Arrival pop() {
      const bool in_order =
          others_.empty() || (!ordered_.empty() && others_.top() > ordered_.front());
      const Arrival next = in_order ? ordered_.front() : others_.top();
      if (in_order) {
        ordered_.pop_front();
      } else {
        others_.pop();
      }
      return next;
    }

   private:
    std::deque<Arrival> ordered_;
    std::priority_queue<Arrival, std::vector<Arrival>, std::greater<>> others_;
  };

  void spread(const Graph& graph, Queue& queue, double seconds) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    Pacer pacer;
    while (!queue.empty()) {
      const auto [label, node] = queue.pop();
      const std::vector<Neighbor>& labels = labels_[static_cast<std::size_t>(node)];
      if (!std::binary_search(labels.begin(), labels.end(), label)) continue;  // dropped meanwhile
      const SparseRow edges = graph[static_cast<std::size_t>(node)];
      if (pacer.advance((edges.size() + 1) * labels.size()) &&
          std::chrono::duration<double>(Clock::now() - start).count() > seconds) {
        throw OutOfTime();
      }
      for (std::size_t i = 0; i < edges.size(); ++i) {
        arrive({{label.distance + edges.values[i], label.id}, edges.columns[i]}, queue);
      }
    }
  }

  /// Keeps the node's labels ascending, with at most one for each point.
  void arrive(const Arrival& arrival, Queue& queue) {
    const Neighbor& label = arrival.label;
    std::vector<Neighbor>& labels = labels_[static_cast<std::size_t>(arrival.node)];
    if (is_beaten(label, labels)) return;
    const auto same = std::find_if(labels.rbegin(), labels.rend(),
                                   [&](const Neighbor& other) { return other.id == label.id; });
    if (same != labels.rend()) {
      if (same->distance <= label.distance) return;
      labels.erase(same.base() - 1);
    }
    labels.reserve(k_ + 1);
    labels.push_back(label);
    auto place = labels.end() - 1;
    for (; place != labels.begin() && label < place[-1]; --place) *place = place[-1];
    *place = label;
    while (labels.size() > k_ && is_beaten(labels.back(), labels)) labels.pop_back();
    queue.push(arrival);
  }

  bool is_beaten(const Neighbor& label, const std::vector<Neighbor>& labels) const {
    if (labels.size() < k_ || !(labels[k_ - 1] < label)) return false;
    const double safe = label.distance - slack_;
    if (slack_ == 0 || labels[k_ - 1].distance < safe) return true;
    const auto beats = [&](const Neighbor& other) {
      return other.distance < safe || (other.distance <= label.distance && other.id < label.id);
    };
    return static_cast<std::size_t>(std::count_if(labels.begin(), labels.end(), beats)) >= k_;
  }

  std::size_t k_;
  double slack_;
  std::vector<std::vector<Neighbor>> labels_;
};

}  // namespace dbl
