// The definition of an Lp distance: terms added in float64, one by one, in column order.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "dbl/metrics/rows.hpp"

namespace dbl::detail {

/// The sum of the absolute differences.
struct NormOne {
  static double add(double sum, double difference) { return sum + std::abs(difference); }
  static double root(double sum) { return sum; }
};

/// The largest absolute difference.
struct NormInfinity {
  static double add(double sum, double difference) { return std::max(sum, std::abs(difference)); }
  static double root(double sum) { return sum; }
};

/// Whether a sum of powers has neither overflowed nor lost digits to underflow.
inline bool powers_in_range(double sum) { return sum >= 0x1p-960 && sum <= largest_finite; }

/// The Euclidean norm.
struct NormTwo {
  static double add(double sum, double difference) {
    return sum + unfused(difference * difference);
  }
  static double root(double sum) { return std::sqrt(sum); }
  // A power of two rescales without rounding, so ties stay ties.
  static double unit(double largest) { return std::ldexp(1.0, std::ilogb(largest)); }
};

/// The norm of any other order.
struct NormP {
  double p;

  double add(double sum, double difference) const {
    return difference == 0 ? sum : sum + std::pow(std::abs(difference), p);
  }
  double root(double sum) const { return std::pow(sum, 1 / p); }
  // The largest term must become exactly 1: anything else overflows or vanishes for a large p.
  static double unit(double largest) { return largest; }
};

/// Calls visit with the norm of order p.
template <class Visit>
auto with_norm(double p, const Visit& visit) {
  if (p == 2) return visit(NormTwo());
  if (p == 1) return visit(NormOne());
  if (p == infinity) return visit(NormInfinity());
  return visit(NormP{p});
}

inline double checked_order(double p) {
  require(p > 0, "the order p of a Minkowski distance must be positive");
  return p;
}

template <class Norm, class A, class B>
double sum_of_terms(const Norm& norm, const A& a, const B& b, double unit = 1) {
  double sum = 0;
  for_each_difference(a, b, [&](std::int64_t /*column*/, double difference) {
    sum = norm.add(sum, unit == 1 ? difference : difference / unit);
  });
  return sum;
}

/// The same sum for two dense rows, without the merge.
template <class Norm, class T>
inline double dense_sum(const Norm& norm, const double* a, const T* b, std::size_t columns) {
  double sum = 0;
  for (std::size_t j = 0; j < columns; ++j) sum = norm.add(sum, a[j] - b[j]);
  return sum;
}

template <class Norm, class A, class B>
__attribute__((noinline)) double rescaled_distance(const Norm& norm, A a, B b) {
  const double largest = sum_of_terms(NormInfinity(), a, b);
  if (largest == 0 || largest == infinity) return largest;
  const double unit = Norm::unit(largest);
  return unit * norm.root(sum_of_terms(norm, a, b, unit));
}

/// The distance between rows a and b, given the plain sum of their terms.
template <class Norm, class A, class B>
inline double distance_from_sum(const Norm& norm, double sum, const A& a, const B& b) {
  if constexpr (std::is_same_v<Norm, NormTwo> || std::is_same_v<Norm, NormP>) {
    if (!powers_in_range(sum)) return rescaled_distance(norm, a, b);
  }
  return norm.root(sum);
}

/// Bounds the relative error of a distance of order p >= 1 over this many terms. The constant
/// covers the rounding of 1/p, which pow() magnifies by the logarithm of its argument.
inline double norm_rounding(std::size_t terms) {
  return (static_cast<double>(terms) + 1024) * epsilon;
}

}  // namespace dbl::detail
