// Search among sparse rows, where a distance follows from the columns that two rows share.
//
// Beside the contract of contract.hpp, the metric has
//
//   static double mass(const SparseRow&);               // all it needs of a point's other columns
//   static double overlap_term(double x, double y);     // a shared column's part in the overlap
//   SparseRow Query::row() const;
//   // As distance(points[id], bound), given the point's mass and its overlap with the query.
//   double Query::distance(const SparseRows& points, PointId id, double mass, double overlap,
//                          double bound);
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "dbl/search/inverted_index.hpp"
#include "dbl/search/results.hpp"

namespace dbl {

/// The searcher that adds up all the overlaps of a query at once, through an inverted index.
template <class Metric>
class OverlapScan {
 public:
  static constexpr std::size_t block_size = 1;

  OverlapScan(Metric metric, const SparseRows& points, std::vector<PointId> ids,
              const Execution& execution)
      : metric_(std::move(metric)),
        points_(points),
        ids_(std::move(ids)),
        by_column_(points, ids_, execution) {
    masses_.reserve(ids_.size());
    for (const PointId id : ids_) masses_.push_back(Metric::mass(points[id]));
  }

  /// One thread's overlaps of its query with every point.
  class Worker {
   public:
    Worker(const OverlapScan& scan, std::size_t /*k*/) : scan_(&scan), query_(scan.metric_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      query_.prepare(queries[first]);
      offer_points(results[0]);
      return overlaps_.size();
    }

   private:
    void offer_points(ResultSet& result) {
      const OverlapScan& scan = *scan_;
      overlaps_.assign(scan.ids_.size(), 0.0);
      scan.by_column_.add_terms(query_.row(), overlaps_.data(),
                                [](double x, double y) { return Metric::overlap_term(x, y); });
      for (std::size_t i = 0; i < overlaps_.size(); ++i) {
        if (i % 65536 == 65535) checkpoint();
        const PointId id = scan.ids_[i];
        const double distance =
            query_.distance(scan.points_, id, scan.masses_[i], overlaps_[i], result.bound());
        if (distance <= result.bound()) result.offer(distance, id);
      }
    }

    const OverlapScan* scan_;
    typename Metric::Query query_;
    std::vector<double> overlaps_;
  };

 private:
  Metric metric_;
  SparseRows points_;
  std::vector<PointId> ids_;
  detail::InvertedIndex by_column_;
  std::vector<double> masses_;
};

}  // namespace dbl
