// Shortest-path distance between the nodes of a graph.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/metrics/graph.hpp"

namespace dbl {

/// The length of the shortest path from the query to the point; infinity if there is none.
///
/// Rounding depends on the order of addition, so the order is fixed: from the point's end.
/// The graphs are borrowed. A Query holds O(nodes) memory.
class ShortestPath {
 public:
  /// An undirected graph, with each edge stored in both directions.
  explicit ShortestPath(const Graph& graph) : ShortestPath(graph, graph) { symmetric_ = true; }

  /// A directed graph, and the same graph with every edge reversed.
  ShortestPath(const Graph& forward, const Graph& backward)
      : forward_(forward), backward_(backward) {
    const Span<const double> lengths(forward.values,
                                     static_cast<std::size_t>(forward.offsets[forward.size()]));
    for (const double length : lengths) total_length_ += length;
    detail::require(total_length_ < largest_finite / 4,
                    "the edge lengths of the graph add up to more than float64 holds");
    // Sums are exact when every length is a multiple of the last digit that any sum can have.
    const double step = std::ldexp(1.0, std::ilogb(std::max(total_length_, 0x1p-1000)) - 50);
    const bool exact = std::all_of(lengths.begin(), lengths.end(), [step](double length) {
      return length == std::floor(length / step) * step;
    });
    rounding_ = exact ? 0 : static_cast<double>(forward.size() + 2) * epsilon;
  }

  bool has_triangle_inequality() const { return symmetric_; }
  double rounding() const { return rounding_; }
  const Graph& backward() const { return backward_; }
  /// A path that leads another by more than this stays ahead when both take the same further edges.
  double slack() const { return 4 * rounding_ * total_length_; }

  /// Explores outwards from the query, only as far as the bounds ask.
  class Query {
   public:
    explicit Query(const ShortestPath& metric)
        : graph_(metric.forward_),
          stretch_(1 + 4 * metric.rounding_),
          slack_(metric.slack()),
          outward_(graph_.size()),
          inward_(stretch_ > 1 ? graph_.size() : 0),
          last_arrival_(stretch_ > 1 ? graph_.size() : 0, none) {}

    void prepare(NodeId node) {
      query_ = node;
      outward_.start(node);
      reached_.clear();
      for (const Arrival& arrival : arrivals_) last_arrival(arrival.to) = none;
      arrivals_.clear();
    }

    double distance(NodeId point, double bound) {
      const double reach = std::min(bound * stretch_, largest_finite);
      while (outward_.frontier() <= reach && outward_.frontier() < outward_.distance(point))
        settle();
      const double outward = outward_.distance(point);
      if (outward > reach) return infinity;
      return stretch_ == 1 || outward == 0 ? outward : from_point(point, outward * stretch_);
    }

    /// The node that is `rank`-th nearest to the query, up to rounding; -1 once all the nodes
    /// within `bound` have a lower rank.
    NodeId ranked(std::size_t rank, double bound) {
      const double reach = std::min(bound * stretch_, largest_finite);
      while (reached_.size() <= rank && outward_.frontier() <= reach) settle();
      return rank < reached_.size() ? reached_[rank] : -1;
    }

   private:
    static constexpr std::size_t none = SIZE_MAX;

    /// An edge that may lie on a shortest path from the query, once rounding is allowed for.
    struct Arrival {
      NodeId from;
      NodeId to;
      double length;
      std::size_t previous;  // to the same node
    };

    std::size_t& last_arrival(NodeId node) { return last_arrival_[static_cast<std::size_t>(node)]; }

    void settle() {
      reached_.push_back(outward_.settle([this](NodeId node, double so_far) {
        const SparseRow edges = graph_[static_cast<std::size_t>(node)];
        for (std::size_t i = 0; i < edges.size(); ++i) {
          const NodeId end = edges.columns[i];
          const double total = so_far + edges.values[i];
          if (stretch_ > 1 && total <= outward_.distance(end) + slack_) {
            arrivals_.push_back({node, end, edges.values[i], last_arrival(end)});
            last_arrival(end) = arrivals_.size() - 1;
          }
          outward_.relax(end, total);
        }
      }));
    }

    /// Adds the lengths again from the other end, along every path no longer than `longest`.
    double from_point(NodeId point, double longest) {
      while (outward_.frontier() <= longest) settle();
      inward_.start(point);
      while (inward_.frontier() < inward_.distance(query_)) {
        inward_.settle([&](NodeId node, double so_far) {
          for (std::size_t at = last_arrival(node); at != none; at = arrivals_[at].previous) {
            const Arrival& edge = arrivals_[at];
            const double total = so_far + edge.length;
            if (total + outward_.distance(edge.from) <= longest) inward_.relax(edge.from, total);
          }
        });
      }
      return inward_.distance(query_);
    }

    Graph graph_;
    double stretch_;
    double slack_;
    NodeId query_ = 0;
    detail::Dijkstra outward_;
    detail::Dijkstra inward_;
    std::vector<NodeId> reached_;
    std::vector<Arrival> arrivals_;
    std::vector<std::size_t> last_arrival_;
  };

 private:
  Graph forward_;
  Graph backward_;
  bool symmetric_ = false;
  double total_length_ = 0;
  double rounding_ = 0;
};

}  // namespace dbl
