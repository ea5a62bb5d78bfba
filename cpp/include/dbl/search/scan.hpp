// Search by measuring every point, which the faster searchers also fall back on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "dbl/metrics/contract.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/results.hpp"

namespace dbl {

/// Measures points[positions] from a prepared query and offers them all, as id_of(position).
template <class Query, class Points, class IdOf>
void offer_all(Query& query, const Points& points, Span<const PointId> positions, ResultSet& result,
               const IdOf& id_of) {
  constexpr std::size_t batch_size = 16;  // small, so that the bound tightens early
  std::array<double, batch_size> distances;
  for (std::size_t first = 0; first < positions.size(); first += batch_size) {
    if (first % 256 == 240) checkpoint();
    const Span<const PointId> batch =
        positions.slice(first, std::min(batch_size, positions.size() - first));
    measure(query, points, batch, result.bound(), distances.data());
    for (std::size_t i = 0; i < batch.size(); ++i) result.offer(distances[i], id_of(batch[i]));
  }
}

template <class Query, class Points>
void offer_all(Query& query, const Points& points, Span<const PointId> ids, ResultSet& result) {
  offer_all(query, points, ids, result, [](PointId id) { return id; });
}

/// The searcher that measures every point. It serves any metric.
template <class Metric, class Points>
class Scan {
 public:
  static constexpr std::size_t block_size = 1;

  Scan(Metric metric, const Points& points, std::vector<PointId> ids,
       const Execution& /*execution*/)
      : metric_(std::move(metric)), points_(points), ids_(std::move(ids)) {}

  /// One thread's prepared query.
  class Worker {
   public:
    Worker(const Scan& scan, std::size_t /*k*/) : scan_(&scan), query_(scan.metric_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      query_.prepare(queries[first]);
      offer_all(query_, scan_->points_, scan_->ids_, results[0]);
      return scan_->ids_.size();
    }

   private:
    const Scan* scan_;
    typename Metric::Query query_;
  };

 private:
  Metric metric_;
  Points points_;
  std::vector<PointId> ids_;
};

}  // namespace dbl
