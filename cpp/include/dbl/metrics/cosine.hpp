// Cosine distances between dense rows and between sparse rows. Both give the same bits.
//
// The distance is 1 - c, where c^2 = (a.b)^2 / (a.a b.b) and each sum is taken in column order. So
// rows of small integers tie wherever their true distances do, and rows that share no column are at
// exactly 1. For nearly parallel rows that subtraction would lose the digits that order them. Their
// distance comes from 1 - c^2 if the sums are exact, and is otherwise half the squared Euclidean
// distance of the unit rows, which is the same number.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/metrics/merge.hpp"
#include "dbl/metrics/norm.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl {
namespace detail {

/// Whether a sum of squares can be multiplied by another with no overflow or underflow.
inline bool is_moderate(double squares) { return squares >= 0x1p-400 && squares <= 0x1p400; }

template <class Row>
double largest_value(const Row& row) {
  return sum_of_terms(NormInfinity(), row, SparseRow());
}

template <class Row>
double sum_of_squares(const Row& row, double unit = 1) {
  return sum_of_terms(NormTwo(), row, SparseRow(), unit);
}

/// Divides a held row by a power of two if its squares are not moderate, which keeps its direction.
/// Returns its sum of squares, which is zero only for a zero row.
template <class Held>
double make_moderate(Held& held) {
  const double squares = sum_of_squares(held.row());
  const double largest = is_moderate(squares) ? 0 : largest_value(held.row());
  if (largest == 0) return squares;
  const double unit = NormTwo::unit(largest);
  for (double& value : held.values()) value /= unit;
  return sum_of_squares(held.row());
}

template <class A, class B>
__attribute__((noinline)) bool are_whole(const A& a, const B& b) {
  bool result = true;
  for_each_pair(a, b, [&](std::int64_t /*column*/, double x, double y) {
    result = result && x == std::trunc(x) && y == std::trunc(y);
  });
  return result;
}

/// Rows are divided by their largest values first, so that exact multiples are at exactly 0.
template <class A, class B>
__attribute__((noinline)) double half_squared_chord(const A& a, const B& b) {
  const double a_largest = largest_value(a);
  const double b_largest = largest_value(b);
  const double a_length = std::sqrt(sum_of_squares(a, a_largest));
  const double b_length = std::sqrt(sum_of_squares(b, b_largest));
  double sum = 0;
  for_each_pair(a, b, [&](std::int64_t /*column*/, double x, double y) {
    sum = NormTwo::add(sum, x / a_largest / a_length - y / b_largest / b_length);
  });
  return sum / 2;
}

}  // namespace detail

/// 1 - cos(angle), from 0 to 2, over finite rows. A zero row is at 1 from every row. Held is the
/// form in which a query meets the points; use the aliases below.
template <class Held>
class BasicCosine {
 public:
  explicit BasicCosine(std::size_t columns) : columns_(columns) {}

  static bool has_triangle_inequality() { return false; }
  static double rounding() { return 1; }

  /// For OverlapScan: a row's mass is its sum of squares, and the overlap is the inner product.
  static double mass(const SparseRow& row) { return detail::sum_of_squares(row); }
  static double overlap_term(double x, double y) { return detail::unfused(x * y); }

  /// One row, with its sum of squares.
  class Query {
   public:
    explicit Query(const BasicCosine& metric) : query_(metric.columns_), point_(metric.columns_) {}

    template <class Row>
    void prepare(const Row& row) {
      query_.assign(row);
      squares_ = detail::make_moderate(query_);
    }

    auto row() const { return query_.row(); }

    template <class Row>
    double distance(const Row& point, double /*bound*/) {
      return squares_ == 0 ? 1 : checked(sums_with(point), point);
    }

    /// Four dense points at a time, so that each one's additions overlap with the others'.
    template <class T>
    void distances(const DenseRows<T>& points, Span<const PointId> ids, double /*bound*/,
                   double* out) {
      std::fill_n(out, ids.size(), 1.0);
      for (std::size_t first = 0; first < ids.size() && squares_ > 0; first += 4) {
        std::array<const T*, 4> rows;
        for (std::size_t i = 0; i < 4; ++i)
          rows[i] = points[ids[std::min(first + i, ids.size() - 1)]].data();
        std::array<Sums, 4> sums;
        for (std::size_t j = 0; j < points.columns; ++j) {
          DBL_UNROLL
          for (std::size_t i = 0; i < 4; ++i) sums[i].add(row()[j], rows[i][j]);
        }
        for (std::size_t i = 0; i < 4 && first + i < ids.size(); ++i)
          out[first + i] = checked(sums[i], points[ids[first + i]]);
      }
    }

    void distances(const SparseRows& points, Span<const PointId> ids, double /*bound*/,
                   double* out) {
      merger_.merge<Sums>(
          row(), points, ids, [](Sums& sums, double x, double y) { sums.add(x, y); },
          [&](std::size_t i, const Sums& sums) {
            out[i] = squares_ == 0 ? 1 : checked(sums, points[ids[i]]);
          });
    }

    /// One distance, for OverlapScan. Most points are ruled out before the division and the root.
    double distance(const SparseRows& points, PointId id, double mass, double overlap,
                    double bound) {
      if (squares_ == 0 || !detail::is_moderate(mass)) return distance(points[id], bound);
      const double least_cosine = 1 - 0x1p-20 - bound;
      if (least_cosine > 0 && overlap * overlap < least_cosine * least_cosine * squares_ * mass)
        return infinity;
      return from_sums({overlap, mass}, points[id]);
    }

   private:
    /// A point's inner products with the query and with itself.
    struct Sums {
      double product = 0;
      double squares = 0;

      void add(double of_query, double of_point) {
        product += overlap_term(of_query, of_point);
        squares += overlap_term(of_point, of_point);
      }
    };

    template <class Row>
    Sums sums_with(const Row& point) const {
      Sums sums;
      detail::for_each_pair(row(), point,
                            [&](std::int64_t /*column*/, double x, double y) { sums.add(x, y); });
      return sums;
    }

    /// The distance, from the sums if they are moderate and otherwise from a rescaled point.
    template <class Row>
    double checked(const Sums sums, const Row& point) {
      if (detail::is_moderate(sums.squares)) return from_sums(sums, point);
      point_.assign(point);
      if (detail::make_moderate(point_) == 0) return 1;
      return from_sums(sums_with(point_.row()), point_.row());
    }

    template <class Row>
    double from_sums(const Sums& sums, const Row& point) const {
      const double masses = detail::unfused(squares_ * sums.squares);
      const double shared = detail::unfused(sums.product * sums.product);
      const double result =
          1 - std::copysign(std::sqrt(std::min(shared / masses, 1.0)), sums.product);
      if (result >= 0x1p-10) return result;
      if (masses >= 0x1p53 || !detail::are_whole(row(), point))
        return detail::half_squared_chord(row(), point);
      const double squared_sine = (masses - shared) / masses;
      return squared_sine / (1 + std::sqrt(1 - squared_sine));
    }

    Held query_;
    Held point_;
    detail::Merger merger_;
    double squares_ = 0;
  };

  /// The map of ImageSearch. An image is the unit row less the origin's, in float32, so the images
  /// of two rows are sqrt(2 distance) apart.
  class Map {
   public:
    using Value = float;

    explicit Map(const BasicCosine& metric) : row_(metric.columns_), origin_(metric.columns_) {}

    std::size_t columns() const { return origin_.size(); }

    template <class Row>
    void set_origin(const Row& row) {
      const double scale = hold(row);
      for (std::size_t j = 0; j < columns(); ++j) origin_[j] = row_.row()[j] * scale;
    }

    /// A zero row has no direction, so its blur is infinite. For others, float32 moves the image by
    /// 2^-24 of its length. With n columns, rounding moves a distance by at most (n + 4) epsilon
    /// where that is 2^-10 or more, and so moves sqrt(2 distance) by under 32 times as much.
    /// The remaining errors are a few n epsilon.
    template <class Row>
    double write(const Row& row, float* image) {
      double blur = infinity;
      simd::run_lambda(level_, [&](auto /*isa*/) DBL_LAMBDA {
        const double scale = hold(row);
        const Span<double> values = row_.values();
        for (std::size_t j = 0; j < values.size(); ++j) {
          values[j] = values[j] * scale - origin_[j];
          image[j] = static_cast<float>(values[j]);
        }
        const double rounding = 64 * static_cast<double>(columns() + 8) * epsilon;
        if (scale > 0) blur = 0x1p-23 * std::sqrt(quick_squares()) + rounding;
      });
      return blur;
    }

    static double reach(double distance, double blur) { return std::sqrt(2 * distance) + blur; }

   private:
    /// Holds a row, and returns the factor that gives it length 1, or 0 if there is none.
    template <class Row>
    double hold(const Row& row) {
      row_.assign(row);
      double squares = quick_squares();
      if (!detail::is_moderate(squares)) squares = detail::make_moderate(row_);
      return squares > 0 ? 1 / std::sqrt(squares) : 0;
    }

    /// The held row's sum of squares, in whichever order is fastest.
    double quick_squares() const {
      const Span<const double> values = row_.row();
      simd::VectorOf<double, 64>::Type sums{};
      std::size_t j = 0;
      for (decltype(sums) some; j + 8 <= values.size(); j += 8) {
        simd::load(some, &values[j]);
        sums += some * some;
      }
      double total = 0;
      for (int lane = 0; lane < 8; ++lane) total += sums[lane];
      for (; j < values.size(); ++j) total += values[j] * values[j];
      return total;
    }

    detail::DenseCopy row_;
    std::vector<double> origin_;
    simd::Level level_ = simd::active_level();
  };

 private:
  std::size_t columns_;
};

/// For dense points, in float or double. Queries may also be sparse.
using Cosine = BasicCosine<detail::DenseCopy>;
/// For sparse points, in time that follows the stored entries. Queries may be dense.
using SparseCosine = BasicCosine<detail::Nonzeros>;

}  // namespace dbl
