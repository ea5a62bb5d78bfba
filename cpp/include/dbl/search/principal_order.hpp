// Dense points in order along the axis of their greatest spread.
//
// Two rows are at least as far apart, in Euclidean distance, as their projections on a unit axis.
// So a scan of points in this order can skip the stretches that project far from its query.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/sketch.hpp"

namespace dbl::detail {

/// An axis, and the range of projections before and after each run of Sketch::padding points.
class PrincipalOrder {
 public:
  /// A range that holds a row's exact projection.
  struct Projection {
    double low = -infinity;
    double high = infinity;
  };

  /// Reorders the ids, unless that is unlikely to pay. With fewer columns a k-d tree does better.
  template <class T>
  PrincipalOrder(const Minkowski& metric, const DenseRows<T>& points, std::vector<PointId>& ids,
                 const Execution& execution)
      : level_(metric.level()) {
    if (metric.p() != 2 || points.columns < 8 || ids.size() < 4096 || !find_axis(points, ids))
      return;
    std::vector<Projection> projections(ids.size());
    parallel_for(execution, ids.size(), 1024,
                 [&](std::size_t i) { projections[i] = project(points[ids[i]]); });
    arrange(projections, ids);
  }

  bool empty() const { return highest_up_to_.empty(); }

  /// The margin covers the rounding of the differences, the products and their sum.
  template <class T>
  Projection project(Span<const T> row) const {
    using Doubles = simd::VectorOf<double, 64>::Type;
    double sum = 0;
    double size = 0;
    simd::run_lambda(level_, [&](auto /*isa*/) DBL_LAMBDA {
      Doubles sums{};
      Doubles sizes{};
      std::size_t j = 0;
      for (Doubles terms, origin, axis; j + 8 <= row.size(); j += 8) {
        simd::load_wide(terms, &row[j]);
        simd::load(origin, &center_[j]);
        simd::load(axis, &axis_[j]);
        sums += terms = (terms - origin) * axis;
        simd::drop_signs(terms);
        sizes += terms;
      }
      for (int lane = 0; lane < 8; ++lane) {
        sum += sums[lane];
        size += sizes[lane];
      }
      for (; j < row.size(); ++j) {
        const double term = (row[j] - center_[j]) * axis_[j];
        sum += term;
        size += std::abs(term);
      }
    });
    const double margin = static_cast<double>(row.size() + 8) * (epsilon * size + 0x1p-1000);
    return size < 0x1p1000 ? Projection{sum - margin, sum + margin} : Projection();
  }

  /// The position of a point that projects near there.
  std::size_t locate(const Projection& query) const { return bin_starts_[bin_of(query)]; }

  /// No point from position `first` up to `end`, both multiples of the run, is nearer than this.
  double gap(const Projection& query, std::size_t first, std::size_t end) const {
    return std::max(
        {0.0, lowest_from_[first / run] - query.high, query.low - highest_up_to_[end / run - 1]});
  }

 private:
  static constexpr std::size_t run = Sketch::padding;
  static constexpr std::size_t samples = 128;
  static constexpr std::size_t bins = 1024;
  static constexpr double least_share = 0.2;  // of the variance, for the axis to be used

  /// Runs the power method on a sample. Returns whether the axis holds enough of its variance.
  template <class T>
  bool find_axis(const DenseRows<T>& points, Span<const PointId> ids) {
    const auto sample = [&](std::size_t i) { return points[ids[i * ids.size() / samples]]; };
    center_.assign(points.columns, 0.0);
    for (std::size_t i = 0; i < samples; ++i)
      for (std::size_t j = 0; j < points.columns; ++j) center_[j] += sample(i)[j] / double{samples};
    std::vector<double> rows;
    for (std::size_t i = 0; i < samples; ++i)
      for (std::size_t j = 0; j < points.columns; ++j) rows.push_back(sample(i)[j] - center_[j]);
    std::vector<double> weights(samples, 0.0);
    weights[0] = 1;
    for (int step = 0; step < 6; ++step) {
      axis_.assign(points.columns, 0.0);
      for (std::size_t i = 0; i < samples; ++i)
        for (std::size_t j = 0; j < axis_.size(); ++j)
          axis_[j] += weights[i] * rows[i * axis_.size() + j];
      const double squares = std::inner_product(axis_.begin(), axis_.end(), axis_.begin(), 0.0);
      if (!powers_in_range(squares)) return false;
      // A little short of length 1, which covers its rounding and that of the distances.
      for (double& value : axis_) value *= (1 - 0x1p-20) / std::sqrt(squares);
      for (std::size_t i = 0; i < samples; ++i)
        weights[i] = std::inner_product(axis_.begin(), axis_.end(), &rows[i * axis_.size()], 0.0);
    }
    const double along = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
    bins_per_unit_ = bins / (8 * std::sqrt(along / samples));
    return along > least_share * std::inner_product(rows.begin(), rows.end(), rows.begin(), 0.0);
  }

  /// The bins cover four standard deviations on either side of the centre.
  std::size_t bin_of(const Projection& projection) const {
    const double bin = projection.low * bins_per_unit_ + bins / 2.0;
    return bin > 0 ? static_cast<std::size_t>(std::min(bin, bins - 1.0)) : 0;
  }

  /// A counting sort by bin. The ranges are measured afterwards, so any order would be safe.
  void arrange(const std::vector<Projection>& projections, std::vector<PointId>& ids) {
    bin_starts_.assign(bins + 1, 0);
    for (const Projection& projection : projections) ++bin_starts_[bin_of(projection) + 1];
    std::partial_sum(bin_starts_.begin(), bin_starts_.end(), bin_starts_.begin());
    std::vector<std::size_t> next = bin_starts_;
    const std::vector<PointId> unordered = ids;
    lowest_from_.assign(divide_up(ids.size(), run), infinity);
    highest_up_to_.assign(lowest_from_.size(), -infinity);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const std::size_t position = next[bin_of(projections[i])]++;
      ids[position] = unordered[i];
      lowest_from_[position / run] = std::min(lowest_from_[position / run], projections[i].low);
      highest_up_to_[position / run] =
          std::max(highest_up_to_[position / run], projections[i].high);
    }
    for (std::size_t i = 1, j = lowest_from_.size() - 1; j > 0; ++i, --j) {
      highest_up_to_[i] = std::max(highest_up_to_[i], highest_up_to_[i - 1]);
      lowest_from_[j - 1] = std::min(lowest_from_[j - 1], lowest_from_[j]);
    }
  }

  simd::Level level_;
  std::vector<double> center_;
  std::vector<double> axis_;
  double bins_per_unit_ = 0;
  std::vector<std::size_t> bin_starts_;
  std::vector<double> lowest_from_;
  std::vector<double> highest_up_to_;
};

}  // namespace dbl::detail
