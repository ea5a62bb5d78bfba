// Search among sparse rows: an inverted index rules points out, direct sums measure the rest.
//
// With t(v) = |v|^p, the sum of t(q_j - x_j) is the sum of t(q_j), plus the sum of t(x_j), plus a
// correction in each column that both rows store. Rounding moves it by a small multiple of the
// first two sums, the rows' masses, so bounds follow. The maximum norm measures every point.
// A Euclidean search first tries the same in float32, which is several times as fast.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/search/inverted_index.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/search/sparse_sketch.hpp"

namespace dbl {

/// The searcher for Lp distances to sparse rows. It holds a copy of their entries.
class SparseScan {
 public:
  static constexpr std::size_t block_size = 1;

  SparseScan(const SparseMinkowski& metric, const SparseRows& points, std::vector<PointId> ids,
             const Execution& execution)
      : metric_(metric), points_(points), ids_(std::move(ids)) {
    if (metric.p() > max_order) return;
    for (const PointId id : ids_) {
      masses_.push_back(mass(points[id]));
      longest_row_ = std::max(longest_row_, points[id].size());
    }
    if (*std::max_element(masses_.begin(), masses_.end()) > max_mass) masses_.clear();
    if (!masses_.empty()) by_column_ = detail::InvertedIndex(points, ids_, execution);
    if (!masses_.empty() && metric.p() == 2) sketch(execution);
  }

  /// One thread's estimates of the sum of terms from its query to every point.
  class Worker {
   public:
    Worker(const SparseScan& scan, std::size_t k)
        : scan_(&scan),
          query_(scan.metric_),
          filter_(k),
          upper_bounds_(ResultSet::nearest(std::max<std::size_t>(k, 1))) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      query_.prepare(queries[first]);
      const double mass = scan_->mass(query_.row());
      Span<const PointId> candidates = scan_->ids_;
      if (sift(mass, results[0])) {
        candidates = survivors_;
      } else if (!scan_->masses_.empty() && mass <= max_mass) {
        estimate(mass);
        candidates = shortlist(mass, results[0]);
      }
      offer_all(query_, scan_->points_, candidates, results[0]);
      return candidates.size();
    }

   private:
    /// Returns whether float32 scores left few enough survivors.
    bool sift(double mass, const ResultSet& result) {
      const SparseScan& scan = *scan_;
      const std::size_t terms = query_.row().size();
      const double magnitude = mass * scan.scale_ * scan.scale_;
      if (scan.sketch_.empty() || !detail::has_score_error(2, terms) || !(magnitude < 0x1p100))
        return false;
      const double radius = result.bound() * scan.scale_;
      return filter_.sift(scan.sketch_, scan.by_column_, scan.ids_, query_.row(), -2 * scan.scale_,
                          detail::score_error(2, terms, magnitude), radius * radius, survivors_);
    }

    void estimate(double mass) {
      sums_.resize(scan_->masses_.size());
      for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] = mass + scan_->masses_[i];
      detail::with_norm(scan_->metric_.p(), [&](const auto& norm) {
        scan_->by_column_.add_terms(query_.row(), sums_.data(), [&](double x, double y) {
          return norm.add(0, x - y) - norm.add(0, x) - norm.add(0, y);
        });
      });
    }

    Span<const PointId> shortlist(double mass, const ResultSet& result) {
      // t(q - x) <= 2^p (t(q) + t(x)) bounds every partial sum. The constant covers distinct sums
      // whose roots round to one distance, and the rounding of a radius to the power p.
      const double p = scan_->metric_.p();
      const auto terms = static_cast<double>(query_.row().size() + scan_->longest_row_);
      const double relative = (4 * terms + 2048) * (1 + p) * std::exp2(p) * epsilon;
      const double underflow = std::exp2(-960 * std::min(p, 1.0));
      const auto margin = [&](std::size_t i) {
        return relative * (mass + scan_->masses_[i]) + underflow;
      };
      double cutoff = std::pow(result.bound(), p);  // no point with a greater sum can enter
      if (!result.has_fixed_bound()) {
        upper_bounds_.clear();
        for (std::size_t i = 0; i < sums_.size(); ++i)
          upper_bounds_.offer(sums_[i] + margin(i), static_cast<PointId>(i));
        cutoff = upper_bounds_.bound();
      }
      survivors_.clear();
      for (std::size_t i = 0; i < sums_.size(); ++i) {
        if (sums_[i] - margin(i) <= cutoff) survivors_.push_back(scan_->ids_[i]);
      }
      return survivors_;
    }

    const SparseScan* scan_;
    SparseMinkowski::Query query_;
    detail::SparseSketch::Filter filter_;
    ResultSet upper_bounds_;
    std::vector<double> sums_;
    std::vector<PointId> survivors_;
  };

 private:
  static constexpr double max_order = 16;  // beyond it the margin leaves nothing to rule out
  static constexpr double max_mass = 0x1p960;

  /// Scales the longest point to about 2^34, as a dense sketch does. With tinier points, a mass
  /// that had lost digits to underflow could matter.
  void sketch(const Execution& execution) {
    const double greatest = *std::max_element(masses_.begin(), masses_.end());
    if (greatest < 0x1p-600) return;
    scale_ = std::ldexp(1.0, 34 - std::ilogb(greatest) / 2);
    std::vector<double> biases = masses_;
    for (double& bias : biases) bias *= scale_ * scale_;
    sketch_ = {by_column_, std::vector(ids_.size(), scale_), biases, execution};
  }

  double mass(const SparseRow& row) const {
    return detail::with_norm(metric_.p(), [&](const auto& norm) {
      return detail::sum_of_terms(norm, row, SparseRow());
    });
  }

  SparseMinkowski metric_;
  SparseRows points_;
  std::vector<PointId> ids_;
  std::vector<double> masses_;  // each point's sum of terms; empty if the filter is off
  std::size_t longest_row_ = 0;
  detail::InvertedIndex by_column_;
  double scale_ = 1;
  detail::SparseSketch sketch_;
};

}  // namespace dbl
