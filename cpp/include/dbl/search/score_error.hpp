// How far a float32 score can be from the distance that it stands for.
//
// Let a and b be a query and a point after centring and scaling, D their distance, d the number of
// columns and u = 2^-24. The key is D^p, or D if p is infinite. Conversion to float32 moves each
// coordinate by at most u times its size, and for p >= 1, |b| <= |a| + D. To first order:
//
//   p = 2        The score is |b|^2 - 2 a.b, off by at most (d + 5) u (|b|^2 + 2 |a| |b|), which is
//                at most (d + 5) u (3 D^2 + 5 |a|^2).
//   p = 1, inf   The score is D, off by at most u (|a| + |b|) + (d + 1) u D, which is at most
//                (d + 2) u D + 2 u |a|.
//   other p      The score is D^p, by series that are off by less than h = 2^-12 of each term.
//     p > 1      Conversion moves D by at most u D + e, with e = 2 u |a|. By convexity,
//                (D + e)^p <= (1 + h)^(p - 1) D^p + (1 + 1/h)^(p - 1) e^p.
//                With p = 2 this also covers squared differences, which cancel far less.
//     p < 1      The power is subadditive, so conversion moves D^p by at most u^p (D^p + 2 |a|^p),
//                and |a|^p <= d^(1 - p) |a|_1^p.
//
// A factor of 1.125 covers the higher orders while d u <= 1/32, and the rounding of the float64
// distance itself. An absolute term covers underflow.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

#include "dbl/points.hpp"

namespace dbl::detail {

/// The error of one query's scores: |score + offset - key| <= relative * key + absolute.
struct ScoreError {
  double offset = 0;
  double relative = 0;  // at most 1/2
  double absolute = 0;

  /// No point with this score or less has a greater key.
  double highest_key(float score) const {
    return (score + offset + absolute) * (1 + relative * (1 + 2 * relative));
  }

  /// No point with this key or less has a greater score. Finite, so that padding never passes.
  float highest_score(double key) const {
    const double score = key * (1 + relative) + absolute - offset;
    const double rounded_up = score + std::abs(score) * 0x1p-22;
    return static_cast<float>(std::min<double>(rounded_up, std::numeric_limits<float>::max()));
  }
};

/// The orders whose scores need no series.
inline bool is_plain_order(double p) { return p == 1 || p == 2 || p == infinity; }

inline bool has_score_error(double p, std::size_t columns) {
  return (is_plain_order(p) || (p >= 0.25 && p <= 16)) && columns > 0 &&
         columns <= std::size_t{1} << 19;
}

inline constexpr double float_unit = 0x1p-24;
inline constexpr double series_error = 0x1p-12;
inline constexpr double higher_orders = 1.125;

inline double sum_error(std::size_t columns) {
  return higher_orders * static_cast<double>(columns + 5) * float_unit;
}

/// For a sum of powers p > 1 of differences. `length` is at least the query's norm of that order.
inline ScoreError power_sum_error(double p, std::size_t columns, double length) {
  const double moved = series_error * std::pow(2 * float_unit * length / series_error, p);
  return {0, sum_error(columns) + higher_orders * p * series_error,
          higher_orders * moved + static_cast<double>(columns) * 0x1p-90};
}

/// `magnitude` is the sum of the query's squares if p = 2, and of its absolute values otherwise.
inline ScoreError score_error(double p, std::size_t columns, double magnitude) {
  const double growth = sum_error(columns);
  if (p == 2) return {magnitude, 3 * growth, 5 * growth * magnitude + 0x1p-100};
  if (is_plain_order(p)) return {0, growth, higher_orders * 2 * float_unit * magnitude + 0x1p-100};
  if (p > 1) return power_sum_error(p, columns, magnitude);
  const auto d = static_cast<double>(columns);
  const double moved = 2 * d * std::pow(float_unit * magnitude / d, p) + d * std::exp2(-90 * p);
  return {0, growth + higher_orders * (series_error + std::pow(float_unit, p)),
          higher_orders * moved};
}

}  // namespace dbl::detail
