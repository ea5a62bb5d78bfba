// Euclidean distances between dense rows with gaps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "dbl/metrics/norm.hpp"

namespace dbl {

/// The Euclidean distance over the columns in which neither row is NaN, with the squares scaled up
/// as if all the columns had been there. Rows with no such column are infinitely far apart.
class NanEuclidean {
 public:
  explicit NanEuclidean(std::size_t columns) : columns_(columns) {}

  static bool has_triangle_inequality() { return false; }
  double rounding() const { return detail::norm_rounding(columns_); }
  std::size_t columns() const { return columns_; }

  /// One row, as dense doubles.
  class Query {
   public:
    explicit Query(const NanEuclidean& metric) : query_(metric.columns_) {}

    template <class Row>
    void prepare(const Row& row) {
      query_.assign(row);
    }

    Span<const double> row() const { return query_.row(); }

    template <class T>
    double distance(Span<const T> point, double /*bound*/) const {
      const Sum plain = sum_with(point, 1);
      if (plain.columns == 0) return infinity;
      if (plain.squares >= 0x1p-960 && plain.squares <= 0x1p960) return scaled_root(plain);
      if (plain.largest == 0) return 0;
      const double unit = detail::NormTwo::unit(std::min(plain.largest, largest_finite));
      const double result = unit * scaled_root(sum_with(point, unit));
      if (result < infinity) return result;
      throw std::range_error("a distance is too large for float64; rescale the data");
    }

   private:
    /// Of the differences in the columns that both rows have.
    struct Sum {
      double squares = 0;
      double largest = 0;
      std::size_t columns = 0;
    };

    template <class T>
    Sum sum_with(Span<const T> point, double unit) const {
      Sum sum;
      detail::for_each_difference(row(), point, [&](std::int64_t /*column*/, double difference) {
        const bool is_gap = std::isnan(difference);
        const double known = is_gap ? 0 : difference;
        sum = {detail::NormTwo::add(sum.squares, unit == 1 ? known : known / unit),
               detail::NormInfinity::add(sum.largest, known),
               sum.columns + static_cast<std::size_t>(!is_gap)};
      });
      return sum;
    }

    double scaled_root(const Sum& sum) const {
      if (sum.columns == row().size()) return std::sqrt(sum.squares);
      return std::sqrt(sum.squares * static_cast<double>(row().size()) /
                       static_cast<double>(sum.columns));
    }

    detail::DenseCopy query_;
  };

 private:
  std::size_t columns_;
};

}  // namespace dbl
