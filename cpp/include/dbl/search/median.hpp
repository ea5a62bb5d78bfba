// The typical value of a sample, which outliers do not move.
#pragma once

#include <algorithm>
#include <vector>

namespace dbl::detail {

/// The upper of the two middle values, if their number is even. There is at least one.
inline double median(std::vector<double> values) {
  double* const middle = &values[values.size() / 2];
  std::nth_element(values.data(), middle, values.data() + values.size());
  return *middle;
}

}  // namespace dbl::detail
