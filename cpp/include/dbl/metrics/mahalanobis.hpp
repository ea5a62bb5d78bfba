// Mahalanobis distances between dense or sparse rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <vector>

#include "dbl/metrics/norm.hpp"

namespace dbl {

/// |(a - b) M| for a factor M, or sqrt((a - b) P (a - b)) for a precision matrix P. It borrows
/// both.
///
/// A pair costs up to d x r or d x d operations, so search through Whitened, which needs few pairs.
class Mahalanobis {
 public:
  /// `factor` is d x r.
  explicit Mahalanobis(DenseRows<double> factor) : Mahalanobis(factor, {}, {}) {}

  /// `precision` is d x d. `factor` approximates it: |P - M M^T|_ij <= mismatch_i * mismatch_j.
  Mahalanobis(DenseRows<double> factor, DenseRows<double> precision, Span<const double> mismatch)
      : factor_(factor), precision_(precision), scales_(factor.rows), blurs_(factor.rows) {
    // With S = sum_j scales_j |a_j - b_j|, rounding moves the squared distance, whether direct or
    // whitened, by a few (d + r) epsilon S^2.
    const auto terms = static_cast<double>(factor.rows + factor.columns + 8);
    const double rounding = std::sqrt(8 * terms * epsilon);
    for (std::size_t j = 0; j < factor.rows; ++j) {
      const double off = mismatch.empty() ? 0 : mismatch[j];
      scales_[j] = length(factor[j]) + off;
      blurs_[j] = off + rounding * scales_[j];
    }
  }

  std::size_t rank() const { return factor_.columns; }
  /// False because cancellation can make the error of a short distance as large as the distance.
  static bool has_triangle_inequality() { return false; }
  static double rounding() { return 1; }

  /// Writes `offset` M to out[0, rank) and returns the offset's blur. For two offsets from one
  /// origin, the squared distance of the rows and the squared Euclidean distance of their images
  /// differ by at most the square of the sum of their blurs.
  double whiten(const SparseRow& offset, double* out) const {
    std::fill(out, out + rank(), 0.0);
    double blur = 0;
    for (std::size_t i = 0; i < offset.size(); ++i) {
      const auto column = static_cast<std::size_t>(offset.columns[i]);
      const Span<const double> direction = factor_[column];
      for (std::size_t t = 0; t < direction.size(); ++t) {
        out[t] += detail::unfused(offset.values[i] * direction[t]);
      }
      blur += blurs_[column] * std::abs(offset.values[i]);
    }
    return blur;
  }

  /// The map of ImageSearch. It whitens a row's offset from the origin, so that a common shift
  /// costs no digits.
  class Map {
   public:
    using Value = double;

    explicit Map(const Mahalanobis& metric) : metric_(&metric) {}

    std::size_t columns() const { return metric_->rank(); }

    template <class Row>
    void set_origin(const Row& row) {
      origin_.assign(row);
    }

    template <class Row>
    double write(const Row& row, double* image) {
      offset_.assign_difference(row, origin_.row());
      const double blur = metric_->whiten(offset_.row(), image);
      if (!std::all_of(image, image + columns(), [](double value) { return std::isfinite(value); }))
        throw std::range_error("a Mahalanobis distance is too large for float64; rescale the data");
      return blur;
    }

    static double reach(double distance, double blur) {
      return std::hypot(distance, blur) + std::numeric_limits<double>::min();
    }

   private:
    const Mahalanobis* metric_;
    detail::Nonzeros origin_;
    detail::Nonzeros offset_;
  };

  /// One row, with scratch for its differences from others.
  class Query {
   public:
    explicit Query(const Mahalanobis& metric) : metric_(&metric), image_(metric.rank()) {}

    template <class Row>
    void prepare(const Row& row) {
      query_.assign(row);
    }

    template <class Row>
    double distance(const Row& point, double /*bound*/) {
      difference_.assign_difference(query_.row(), point);
      if (metric_->precision_.rows > 0) return by_precision();
      metric_->whiten(difference_.row(), image_.data());
      const double result = length(image_);
      return std::isnan(result) ? infinity : result;
    }

   private:
    double by_precision() {
      const SparseRow row = difference_.row();
      double largest = 0;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const double scale = metric_->scales_[static_cast<std::size_t>(row.columns[i])];
        largest = std::max(largest, scale * std::abs(row.values[i]));
      }
      if (largest == 0 || largest == infinity) return largest;
      const double unit = detail::NormTwo::unit(largest);
      for (double& value : difference_.values()) value /= unit;
      double form = 0;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const Span<const double> weights =
            metric_->precision_[static_cast<std::size_t>(row.columns[i])];
        double inner = 0;
        for (std::size_t j = 0; j < row.size(); ++j) {
          inner +=
              detail::unfused(weights[static_cast<std::size_t>(row.columns[j])] * row.values[j]);
        }
        form += detail::unfused(inner * row.values[i]);
      }
      return std::isnan(form) ? infinity : unit * std::sqrt(std::max(form, 0.0));
    }

    const Mahalanobis* metric_;
    detail::Nonzeros query_;
    detail::Nonzeros difference_;
    std::vector<double> image_;
  };

 private:
  static double length(Span<const double> vector) {
    const detail::NormTwo norm;
    const double sum = detail::sum_of_terms(norm, vector, SparseRow());
    return std::isnan(sum) ? sum : detail::distance_from_sum(norm, sum, vector, SparseRow());
  }

  DenseRows<double> factor_;
  DenseRows<double> precision_;
  std::vector<double> scales_;
  std::vector<double> blurs_;
};

}  // namespace dbl
