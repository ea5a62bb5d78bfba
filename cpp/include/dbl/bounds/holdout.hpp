// The holdout bound on a classifier's true error rate.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "dbl/points.hpp"

namespace dbl {
namespace detail {

/// Returns ln(count!) - count ln(count) + count, by Stirling's series where the terms cancel.
inline double stirling_rest(double count) {
  if (count == 0) return 0;
  if (count < 30) return std::lgamma(count + 1) - count * std::log(count) + count;
  constexpr double two_pi = 6.283185307179586;
  const double x = 1 / (count * count);
  const double series = (1.0 / 12 - x * (1.0 / 360 - x * (1.0 / 1260 - x / 1680))) / count;
  return std::log(two_pi * count) / 2 + series;
}

/// Returns ln P(at most e errors of n), for e < n and a rate from e / n to below 1.
inline double log_binomial_tail(std::size_t errors, std::size_t samples, double rate) {
  const auto e = static_cast<double>(errors);
  const auto n = static_cast<double>(samples);
  if (errors == 0) return n * std::log1p(-rate);
  double sum = 1;
  double term = 1;
  for (std::size_t i = errors; i > 0 && term * e > epsilon * sum; --i) {
    term *= static_cast<double>(i) * (1 - rate) / (static_cast<double>(samples - i + 1) * rate);
    sum += term;
  }
  // The chance of exactly e errors is its peak, at the rate e / n, less a fall that depends on the
  // gap. Log-factorials would be shorter, but their difference loses ten digits at 10^9 samples.
  const double peak = stirling_rest(n) - stirling_rest(e) - stirling_rest(n - e);
  const double gap = n * rate - e;
  const double fall = -e * std::log1p(gap / e) - (n - e) * std::log1p(-gap / (n - e));
  return peak - fall + std::log(sum);
}

}  // namespace detail

/// Returns the error rate at which so few errors, or fewer, have probability `delta`, rounded up
/// and no lower than the measured rate.
inline double clopper_pearson(std::size_t errors, std::size_t samples, double delta = 0.05) {
  detail::require(delta > 0 && delta < 1, "delta must be between 0 and 1");
  detail::require(samples > 0 && errors <= samples,
                  "a bound needs a sample, and no more errors than samples");
  constexpr double tolerance = 1e-12;
  const double measured = static_cast<double>(errors) / static_cast<double>(samples);
  // Every search halves the same interval, so more errors or a lower delta never get a lower rate.
  double low = 0;
  double high = 1;
  while (high - low > tolerance * high) {
    const double middle = (low + high) / 2;
    const bool is_plausible =
        middle < measured || detail::log_binomial_tail(errors, samples, middle) > std::log(delta);
    (is_plausible ? low : high) = middle;
  }
  // The margin outweighs the rounding errors in the tail.
  return std::min(1.0, high * (1 + tolerance));
}

/// With probability at least 1 - delta the true error rate is at most this, if the rows are
/// independent draws that had no influence on the model.
template <class Classes>
double holdout_bound(Span<const std::int64_t> predicted, const Classes& truth,
                     double delta = 0.05) {
  detail::require(predicted.size() == truth.size(), "the numbers of rows differ");
  std::size_t errors = 0;
  for (std::size_t i = 0; i < predicted.size(); ++i) errors += predicted[i] != truth[i];
  return clopper_pearson(errors, predicted.size(), delta);
}

}  // namespace dbl
