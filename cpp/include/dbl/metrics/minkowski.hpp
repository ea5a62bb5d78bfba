// Lp distances between dense rows and between sparse rows. Both give the same bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>

#include "dbl/metrics/merge.hpp"
#include "dbl/metrics/norm.hpp"
#include "dbl/simd/norm_kernel.hpp"

namespace dbl {

/// (sum |a_j - b_j|^p)^(1/p) for any p > 0, infinity included, over finite rows of `columns`
/// values. Points are dense, in float or double. Queries may also be sparse.
class Minkowski {
 public:
  Minkowski(double p, std::size_t columns, simd::Level level = simd::active_level())
      : p_(detail::checked_order(p)), columns_(columns), level_(level) {}

  double p() const { return p_; }
  simd::Level level() const { return level_; }
  bool has_triangle_inequality() const { return p_ >= 1; }
  double rounding() const { return detail::norm_rounding(columns_); }

  /// Sets out[i] to the distance between the rows pairs.query(i) and pairs.point(i).
  template <class Pairs>
  void distances(const Pairs& pairs, double* out) const {
    detail::with_norm(p_, [&](const auto& norm) {
      sum_terms(norm, pairs, out);
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        out[i] = detail::distance_from_sum(norm, out[i], Span(pairs.query(i), columns_),
                                           Span(pairs.point(i), columns_));
      }
    });
  }

  /// One row, as dense doubles.
  class Query {
   public:
    explicit Query(const Minkowski& metric) : metric_(&metric), values_(metric.columns_) {}

    template <class Row>
    void prepare(const Row& row) {
      metric_->widen(row, values_.data());
    }

    Span<const double> values() const { return {values_.data(), values_.size()}; }

    template <class T>
    double distance(Span<const T> row, double bound) const {
      const PointId only = 0;
      double result = 0;
      distances(DenseRows<T>{row.data(), 1, row.size()}, {&only, 1}, bound, &result);
      return result;
    }

    template <class T>
    void distances(const DenseRows<T>& points, Span<const PointId> ids, double bound,
                   double* out) const {
      if (metric_->p_ > 2 && metric_->p_ < infinity && bound < infinity)
        return distances_past_maximum(points, ids, bound, out);
      metric_->distances(FromOneQuery<T>{values_.data(), points, ids}, out);
    }

   private:
    /// Powers are slow. The largest difference needs none, and is the nearer to the distance from
    /// below the higher the order is.
    template <class T>
    void distances_past_maximum(const DenseRows<T>& points, Span<const PointId> ids, double bound,
                                double* out) const {
      const double* const query = values_.data();
      metric_->sum_terms(detail::NormInfinity(), FromOneQuery<T>{query, points, ids}, out);
      for (std::size_t i = 0; i < ids.size(); ++i) {
        if (out[i] <= bound * (1 + metric_->rounding()))
          metric_->distances(FromOneQuery<T>{query, points, ids.slice(i, 1)}, out + i);
      }
    }

    const Minkowski* metric_;
    simd::Buffer<double> values_;
  };

  /// Writes a row as dense doubles.
  template <class T>
  void widen(Span<const T> row, double* out) const {
    simd::run<simd::Widen>(level_, row, out);
  }

  void widen(const SparseRow& row, double* out) const {
    std::fill(out, out + columns_, 0.0);
    for (std::size_t i = 0; i < row.size(); ++i) out[row.columns[i]] = row.values[i];
  }

 private:
  /// The pairs of one query with several points.
  template <class T>
  struct FromOneQuery {
    const double* values;
    DenseRows<T> points;
    Span<const PointId> ids;

    std::size_t size() const { return ids.size(); }
    const double* query(std::size_t /*i*/) const { return values; }
    const T* point(std::size_t i) const { return points[ids[i]].data(); }
  };

  template <class Norm, class Pairs>
  void sum_terms(const Norm& norm, const Pairs& pairs, double* out) const {
    if constexpr (!std::is_same_v<Norm, detail::NormP>) {
      if (pairs.size() > 1 && columns_ >= simd::vector_bytes(level_) / sizeof(double)) {
        return simd::run<simd::NormSums<Norm>>(level_, pairs, columns_, out);
      }
    }
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      out[i] = detail::dense_sum(norm, pairs.query(i), pairs.point(i), columns_);
    }
  }

  double p_;
  std::size_t columns_;
  simd::Level level_;
};

/// The same distance to sparse points, in time that follows the stored entries. Queries may be
/// dense.
class SparseMinkowski {
 public:
  SparseMinkowski(double p, std::size_t columns)
      : p_(detail::checked_order(p)), columns_(columns) {}

  double p() const { return p_; }
  bool has_triangle_inequality() const { return p_ >= 1; }
  // Two rows cannot store more terms than fit in memory, however wide the matrix is.
  double rounding() const {
    return detail::norm_rounding(std::min(columns_, std::size_t{1} << 40));
  }

  /// One row, as its nonzero entries.
  class Query {
   public:
    explicit Query(const SparseMinkowski& metric) : p_(metric.p_) {}

    template <class Row>
    void prepare(const Row& row) {
      query_.assign(row);
    }

    SparseRow row() const { return query_.row(); }

    double distance(const SparseRow& point, double /*bound*/) const {
      return detail::with_norm(p_, [&](const auto& norm) {
        return detail::distance_from_sum(norm, detail::sum_of_terms(norm, row(), point), row(),
                                         point);
      });
    }

    void distances(const SparseRows& points, Span<const PointId> ids, double /*bound*/,
                   double* out) {
      detail::with_norm(p_, [&](const auto& norm) {
        merger_.merge<double>(
            row(), points, ids,
            [&](double& sum, double x, double y) { sum = norm.add(sum, x - y); },
            [&](std::size_t i, double sum) {
              out[i] = detail::distance_from_sum(norm, sum, row(), points[ids[i]]);
            });
      });
    }

   private:
    double p_;
    detail::Nonzeros query_;
    detail::Merger merger_;
  };

 private:
  double p_;
  std::size_t columns_;
};

}  // namespace dbl
