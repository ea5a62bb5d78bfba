// Search among the nodes of a graph, with no work in advance.
#pragma once

#include <cstddef>
#include <vector>

#include "dbl/metrics/shortest_path.hpp"
#include "dbl/search/results.hpp"

namespace dbl {

using Nodes = Span<const NodeId>;

/// The searcher that walks outwards from each query node until it passes the result's bound.
class GraphScan {
 public:
  static constexpr std::size_t block_size = 16;

  /// The nodes points[ids] are distinct, as Index makes them.
  GraphScan(const ShortestPath& metric, const Nodes& points, const std::vector<PointId>& ids,
            const Execution& /*execution*/)
      : metric_(metric), point_at_(metric.backward().size(), no_point) {
    for (const PointId id : ids) point_at_.at(static_cast<std::size_t>(points[id])) = id;
  }

  /// One thread's walk, which is Dijkstra's algorithm.
  class Worker {
   public:
    Worker(const GraphScan& scan, std::size_t /*k*/) : scan_(&scan), query_(scan.metric_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      std::size_t evaluations = 0;
      for (ResultSet& result : results) {
        query_.prepare(queries[first++]);
        for (std::size_t rank = 0;; ++rank) {
          const NodeId node = query_.ranked(rank, result.bound());
          if (node < 0) break;
          const PointId id = scan_->point_at_[static_cast<std::size_t>(node)];
          if (id == no_point) continue;
          result.offer(query_.distance(node, result.bound()), id);
          ++evaluations;
        }
      }
      return evaluations;
    }

   private:
    const GraphScan* scan_;
    ShortestPath::Query query_;
  };

 private:
  ShortestPath metric_;
  std::vector<PointId> point_at_;
};

}  // namespace dbl
