// The holdout bound on a classifier's true error rate.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "dbl/points.hpp"

namespace dbl {
namespace detail {

/// Bounds ln P(at most e errors of n) from above, at a rate of at least e / n.
inline double log_binomial_tail(std::size_t errors, std::size_t samples, double rate) {
  const auto e = static_cast<double>(errors);
  const auto n = static_cast<double>(samples);
  double sum = 1;
  double term = 1;
  for (std::size_t i = errors; i > 0 && term * e > epsilon * sum; --i) {
    term *= static_cast<double>(i) * (1 - rate) / (static_cast<double>(samples - i + 1) * rate);
    sum += term;
  }
  const double all_orders = std::lgamma(n + 1);
  const double ways = all_orders - std::lgamma(e + 1) - std::lgamma(n - e + 1);
  const double rounding = 16 * epsilon * (all_orders + n + 1000);
  return ways + e * std::log(rate) + (n - e) * std::log1p(-rate) + std::log(sum) + rounding;
}

}  // namespace detail

/// The error rate at which so few errors, or fewer, have probability `delta`, rounded up and no
/// lower than the measured rate.
inline double clopper_pearson(std::size_t errors, std::size_t samples, double delta = 0.05) {
  if (!(delta > 0 && delta < 1)) throw std::invalid_argument("delta must be between 0 and 1");
  if (samples == 0 || errors > samples)
    throw std::invalid_argument("a bound needs a sample, and no more errors than samples");
  double low = static_cast<double>(errors) / static_cast<double>(samples);
  double high = 1;
  while (high - low > 1e-13) {
    const double middle = (low + high) / 2;
    (detail::log_binomial_tail(errors, samples, middle) > std::log(delta) ? low : high) = middle;
  }
  return high;
}

/// With probability at least 1 - delta the true error rate is at most this, if the rows are
/// independent draws that had no influence on the model.
template <class Truth>
double holdout_bound(Span<const std::int64_t> predicted, const Truth& truth, double delta = 0.05) {
  if (predicted.size() != truth.size()) throw std::invalid_argument("the numbers of rows differ");
  std::size_t errors = 0;
  for (std::size_t i = 0; i < predicted.size(); ++i) errors += predicted[i] != truth[i];
  return clopper_pearson(errors, predicted.size(), delta);
}

}  // namespace dbl
