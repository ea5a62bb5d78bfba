// The centre and the extent of dense points, less a few outliers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/search/median.hpp"
#include "dbl/simd/math.hpp"
#include "dbl/simd/shuffle.hpp"

namespace dbl::detail {

/// The error of every score grows with the longest point. So a few far ones are left out of the
/// scores, and are measured for every query instead.
struct Spread {
  /// Removes the outliers from the ids.
  template <class T>
  Spread(const DenseRows<T>& points, std::vector<PointId>& ids, const Execution& execution,
         simd::Level level)
      : center(medians(points, ids)) {
    std::vector<double> offsets(ids.size());
    parallel_for(execution, ids.size(), 256, [&](std::size_t i) {
      offsets[i] = simd::run<WidestOffset>(level, points[ids[i]], center.data());
    });
    const std::size_t most = ids.size() < 64 ? 0 : 1 + ids.size() / 512;
    std::vector<double> greatest(most + 1);
    std::partial_sort_copy(offsets.begin(), offsets.end(), greatest.begin(), greatest.end(),
                           std::greater<>());
    std::size_t kept = 0;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (offsets[i] > 3 * greatest.back()) {
        outliers.push_back(ids[i]);
      } else {
        ids[kept++] = ids[i];
        widest = std::max(widest, offsets[i]);
      }
    }
    ids.resize(kept);
  }

  /// The medians of a sample, which outliers cannot drag away.
  std::vector<double> center;
  /// The greatest offset of a coordinate from the centre.
  double widest = 0;
  std::vector<PointId> outliers;

 private:
  /// The kernel that returns a row's greatest offset.
  struct WidestOffset {
    template <class Isa, class T>
    DBL_KERNEL static double run(Span<const T> row, const double* center) {
      simd::Vector<double, Isa> extremes{};
      std::size_t j = 0;
      for (; j + simd::lanes<double, Isa> <= row.size(); j += simd::lanes<double, Isa>) {
        simd::Vector<double, Isa> values;
        simd::Vector<double, Isa> origin;
        simd::load_wide(values, &row[j]);
        simd::load(origin, center + j);
        values -= origin;
        simd::drop_signs(values);
        simd::Greatest::fold(extremes, values);
      }
      double largest = simd::reduce<simd::Greatest>(extremes);
      for (; j < row.size(); ++j) largest = std::max(largest, std::abs(row[j] - center[j]));
      return largest;
    }
  };

  template <class T>
  static std::vector<double> medians(const DenseRows<T>& points, Span<const PointId> ids) {
    std::vector<double> sample(std::min<std::size_t>(ids.size(), 31));
    std::vector<double> center(points.columns);
    for (std::size_t j = 0; j < points.columns; ++j) {
      for (std::size_t i = 0; i < sample.size(); ++i)
        sample[i] = points[ids[i * ids.size() / sample.size()]][j];
      center[j] = median(sample);
    }
    return center;
  }
};

}  // namespace dbl::detail
