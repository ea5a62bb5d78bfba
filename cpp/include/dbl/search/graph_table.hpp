// The searcher that finds the k nearest points of every node in one pass, and then looks them up.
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

struct OutOfTime : std::runtime_error {
  OutOfTime() : std::runtime_error("the table was not finished in time") {}
};

/// Holds nodes x k labels, and answers any k up to that one. The build is serial. Inexact lengths
/// over a vast range make nodes keep many more labels, so it can be given `seconds` to finish in.
class GraphTable {
 public:
  static constexpr std::size_t block_size = 256;

  GraphTable(const ShortestPath& metric, const Nodes& points, const std::vector<PointId>& ids,
             const Execution& execution, std::size_t k, double seconds = infinity)
      : k_(k), slack_(metric.slack()), labels_(metric.backward().size()) {
    if (k == 0) throw std::invalid_argument("k must be positive");
    parallel_for(execution.serial(), 1, 1, [&](std::size_t /*task*/) {
      Queue queue;
      for (const PointId id : ids) arrive({{0, id}, points[id]}, queue);
      spread(metric.backward(), queue, seconds);
    });
  }

  class Worker {
   public:
    Worker(const GraphTable& table, std::size_t k) : table_(&table) {
      if (k > table.k_)
        throw std::invalid_argument("k is above the one that the table was built for");
    }

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<Nearest> results) const {
      for (Nearest& result : results) {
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
  struct Arrival {
    Neighbor label;
    NodeId node;

    bool operator>(const Arrival& other) const { return other.label < label; }
  };

  /// Arrivals that come in order, as they all do when edges are equally long, skip the heap.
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
      const std::vector<Neighbor>& own = labels_[static_cast<std::size_t>(node)];
      if (!std::binary_search(own.begin(), own.end(), label)) continue;  // dropped since
      const SparseRow edges = graph[static_cast<std::size_t>(node)];
      if (pacer.advance((edges.size() + 1) * own.size()) &&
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
    std::vector<Neighbor>& own = labels_[static_cast<std::size_t>(arrival.node)];
    if (is_beaten(label, own)) return;
    const auto same = std::find_if(own.rbegin(), own.rend(),
                                   [&](const Neighbor& other) { return other.id == label.id; });
    if (same != own.rend()) {
      if (same->distance <= label.distance) return;
      own.erase(same.base() - 1);
    }
    own.reserve(k_ + 1);
    own.push_back(label);
    auto place = own.end() - 1;
    for (; place != own.begin() && label < place[-1]; --place) *place = place[-1];
    *place = label;
    while (own.size() > k_ && is_beaten(own.back(), own)) own.pop_back();
    queue.push(arrival);
  }

  bool is_beaten(const Neighbor& label, const std::vector<Neighbor>& own) const {
    if (own.size() < k_ || !(own[k_ - 1] < label)) return false;
    const double safe = label.distance - slack_;
    if (slack_ == 0 || own[k_ - 1].distance < safe) return true;
    const auto beats = [&](const Neighbor& other) {
      return other.distance < safe || (other.distance <= label.distance && other.id < label.id);
    };
    return static_cast<std::size_t>(std::count_if(own.begin(), own.end(), beats)) >= k_;
  }

  std::size_t k_;
  double slack_;
  std::vector<std::vector<Neighbor>> labels_;
};

}  // namespace dbl
