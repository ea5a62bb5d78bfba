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

#include <cmath>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "dbl/metrics/cosine.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/search/sparse_sketch.hpp"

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
    if constexpr (is_cosine) sketch(execution);
  }

  /// One thread's overlaps of its query with every point.
  class Worker {
   public:
    Worker(const OverlapScan& scan, std::size_t k)
        : scan_(&scan), query_(scan.metric_), filter_(k) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      query_.prepare(queries[first]);
      if constexpr (is_cosine) {
        if (sift(results[0])) {
          offer_all(query_, scan_->points_, survivors_, results[0]);
          return survivors_.size();
        }
      }
      offer_points(results[0]);
      return overlaps_.size();
    }

   private:
    /// Returns whether float32 scores left few enough survivors. The score is minus the product of
    /// the unit rows, whose terms add up to at most 1 in size, and the key is the distance.
    bool sift(const ResultSet& result) {
      const OverlapScan& scan = *scan_;
      const SparseRow row = query_.row();
      if (scan.sketch_.empty() || !detail::has_score_error(2, row.size())) return false;
      const detail::ScoreError error{1, 0, detail::sum_error(row.size()) + 0x1p-20};
      return filter_.sift(scan.sketch_, scan.by_column_, scan.ids_, row,
                          -1 / std::sqrt(Metric::mass(row)), error, result.bound(), survivors_);
    }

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
    detail::SparseSketch::Filter filter_;
    std::vector<PointId> survivors_;
    std::vector<double> overlaps_;
  };

 private:
  static constexpr bool is_cosine = std::is_same_v<Metric, SparseCosine>;

  void sketch(const Execution& execution) {
    std::vector<double> factors(ids_.size());
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      if (detail::is_moderate(masses_[i])) {
        factors[i] = 1 / std::sqrt(masses_[i]);
      } else if (detail::largest_value(points_[ids_[i]]) > 0) {
        return;
      }
    }
    sketch_ = {by_column_, factors, std::vector(ids_.size(), 0.0), execution};
  }

  Metric metric_;
  SparseRows points_;
  std::vector<PointId> ids_;
  detail::InvertedIndex by_column_;
  std::vector<double> masses_;
  detail::SparseSketch sketch_;
};

}  // namespace dbl
