// Dynamic time warping, and the definition of its every bit.
//
// Cell (i, j) pairs step i of the query with step j of the point. Its cost is the sum of their
// squared differences, added in float64 in channel order. Within a band around the diagonal,
//
//   sum(i, j) = cost(i, j) + min(sum(i - 1, j - 1), sum(i - 1, j), sum(i, j - 1)),
//
// and the distance is the root of the last cell's sum. If that sum overflows or loses digits to
// underflow, it is computed again from differences that are divided by a power of two.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

#include "dbl/metrics/norm.hpp"
#include "dbl/parallel.hpp"
#include "dbl/record.hpp"

namespace dbl {

/// One time series, with a row for each step and a column for each channel.
using Series = DenseRows<double>;

/// The cells that a path may visit: step i of the query meets steps i - behind to i + ahead.
struct Band {
  std::size_t behind = 0;
  std::size_t ahead = 0;
};

/// The root of the least sum of squared differences along a path that aligns two series. It breaks
/// the triangle inequality, so no tree can search it.
class DTW {
 public:
  static constexpr bool can_be_infinite = false;

  /// With no window.
  DTW() = default;

  /// With a window of `radius` steps to either side of the diagonal.
  static DTW within_steps(std::size_t radius) { return {radius, 0}; }

  /// With a radius that is a share of the longer series' length, rounded up.
  static DTW within_share(double share) {
    detail::require(share >= 0 && share <= 1, "a window's share must be from 0 to 1");
    return {0, share};
  }

  /// The field `window` is null, an integer for a radius, or a float for a share.
  DTW(const Record& record, std::size_t /*columns*/) {
    if (record.is_null("window")) return;
    const bool is_radius = std::holds_alternative<std::int64_t>(record.fields.at("window"));
    const double window = record.number("window", 0, is_radius ? 0x1p63 : 1);
    *this = is_radius ? within_steps(static_cast<std::size_t>(window)) : within_share(window);
  }

  static bool has_triangle_inequality() { return false; }

  /// The band for a query and a point of these lengths. It is widened by their difference, so that
  /// it holds the last cell.
  Band band(std::size_t query_steps, std::size_t point_steps) const {
    const std::size_t longer = std::max(query_steps, point_steps);
    // The factor forgives the rounding of a decimal share: 0.07 * 100 is a little more than 7.
    const double shared = std::ceil(share_ * static_cast<double>(longer) * (1 - 0x1p-44));
    const std::size_t radius = radius_ + static_cast<std::size_t>(shared);
    return {radius + longer - point_steps, radius + longer - query_steps};
  }

  /// One thread's query, and one row of sums.
  class Query {
   public:
    explicit Query(const DTW& metric) : metric_(&metric) {}

    void prepare(const Series& query) { query_ = query; }

    double distance(const Series& point, double bound) {
      require_channels(point, query_.columns);
      const double limit = sum_limit(bound, query_, point.size());
      const double sum = least_path<detail::NormTwo>(point, 1, limit);
      return sum > limit ? infinity : distance_from_sum(point, sum);
    }

    /// The distance to a point, given the sum in the last cell.
    double distance_from_sum(const Series& point, double sum) {
      if (detail::powers_in_range(sum)) return std::sqrt(sum);
      const double* const end = point.values + point.size() * point.columns;
      if (point.size() == query_.size() && std::equal(point.values, end, query_.values)) return 0;
      // Every path meets a difference this large, and one meets none larger. So in this unit the
      // least sum is at least 1, and at most 4 for each term.
      const double largest = least_path<detail::NormInfinity>(point, 1, infinity);
      if (largest == 0 || largest == infinity) return largest;
      const double unit = detail::NormTwo::unit(largest);
      return unit * std::sqrt(least_path<detail::NormTwo>(point, unit, infinity));
    }

   private:
    /// Returns the last cell, or infinity once a whole row is above `limit`. Under NormInfinity, a
    /// path counts for its largest difference.
    template <class Norm>
    double least_path(const Series& point, double unit, double limit) {
      const Band band = metric_->band(query_.size(), point.size());
      sums_.assign(point.size() + 1, infinity);  // cell j is at j + 1
      sums_[0] = 0;
      for (std::size_t i = 0; i < query_.size(); ++i) {
        const std::size_t first = i - std::min(i, band.behind);
        const std::size_t end = std::min(point.size(), i + band.ahead + 1);
        double diagonal = sums_[first], left = infinity, least = infinity;
        sums_[first] = infinity;
        for (std::size_t j = first; j < end; ++j) {
          const double cost = step_cost<Norm>(query_[i], point[j], unit);
          const double best = std::min(std::min(diagonal, sums_[j + 1]), left);
          diagonal = sums_[j + 1];
          left = std::is_same_v<Norm, detail::NormTwo> ? best + cost : std::max(best, cost);
          sums_[j + 1] = left;
          least = std::min(least, left);
        }
        pacer_.advance((end - first) * point.columns);
        if (least > limit) return infinity;
      }
      return sums_.back();
    }

    template <class Norm>
    static double step_cost(Span<const double> a, Span<const double> b, double unit) {
      double cost = 0;
      for (std::size_t c = 0; c < a.size(); ++c)
        cost = Norm::add(cost, unit == 1 ? a[c] - b[c] : (a[c] - b[c]) / unit);
      return cost;
    }

    const DTW* metric_;
    Series query_;
    std::vector<double> sums_;
    Pacer pacer_;
  };

  static void require_channels(const Series& series, std::size_t channels) {
    detail::require(series.columns == channels, "a series has the wrong number of channels");
  }

  /// Returns a limit for points of up to `point_steps` steps: if a lower bound on the sum is above
  /// it, the distance is above `bound`.
  ///
  /// A lower bound adds, in any order and fused or not, the squares of rounded differences that are
  /// each at most a different one of the best path's. No term is negative, so it and the path's own
  /// sum each err by less than epsilon for each term, and the margin is twice what both need. The
  /// floor dwarfs what underflow loses, and lets every sum through that is small enough to be
  /// rescaled. The ceiling does the same for sums that overflow.
  static double sum_limit(double bound, const Series& query, std::size_t point_steps) {
    const auto terms = static_cast<double>((query.size() + point_steps) * query.columns);
    const double limit = std::max(bound * bound, 0x1p-900) * (1 + 4 * (terms + 4) * epsilon);
    return limit > 0x1p1000 ? infinity : limit;
  }

 private:
  /// A radius that no series reaches, and to which lengths can be added.
  static constexpr std::size_t unlimited = SIZE_MAX / 4;

  DTW(std::size_t radius, double share) : radius_(std::min(radius, unlimited)), share_(share) {}

  std::size_t radius_ = unlimited;
  double share_ = 0;
};

}  // namespace dbl
