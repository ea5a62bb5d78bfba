// A float32 copy of dense points that ranks them quickly, with a proven margin of error.
//
// Let a and b be a query and a point after centring and scaling, D their distance, d the number
// of columns and u = 2^-24. Conversion moves each coordinate by at most u times its size.
//
//   L2: the score is |b|^2 - 2 a.b, off by at most (d + 5) u (|b|^2 + 2 |a| |b|) to first order.
//       As |b| <= |a| + D, that is at most (d + 5) u (3 D^2 + 5 |a|^2).
//   L1 and Linf: the score is D, off by at most u (|a| + |b|) + (d + 1) u D <= (d + 2) u D + 2 u
//   |a|.
//
// A factor of 1.125 covers the higher orders while d u <= 1/32, and the rounding of the float64
// distance itself. An absolute term covers underflow.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/simd/math.hpp"
#include "dbl/simd/tile.hpp"

namespace dbl::detail {

/// For one query: |score + offset - key| <= relative * key + absolute, where key is D^2 or D.
struct ScoreError {
  double offset = 0;
  double relative = 0;
  double absolute = 0;

  /// No point with this score or less has a greater key.
  double highest_key(float score) const { return (score + offset + absolute) / (1 - relative); }

  /// No point with this key or less has a greater score. Finite, so that padding never passes.
  float highest_score(double key) const {
    const double score = key * (1 + relative) + absolute - offset;
    const double rounded_up = score + std::abs(score) * 0x1p-22;
    return static_cast<float>(std::min<double>(rounded_up, std::numeric_limits<float>::max()));
  }
};

struct AbsoluteSum {
  template <class V>
  DBL_KERNEL static void add(V& sum, float query, const V& points) {
    V difference = points - query;
    simd::drop_signs(difference);
    sum += difference;
  }
};

struct AbsoluteMax {
  template <class V>
  DBL_KERNEL static void add(V& sum, float query, const V& points) {
    V difference = points - query;
    simd::drop_signs(difference);
    sum = sum > difference ? sum : difference;
  }
};

class Sketch {
 public:
  /// The points are padded to a multiple of this, with infinite scores.
  static constexpr std::size_t padding = 64;

  template <class T>
  Sketch(double p, const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution,
         simd::Level level)
      : p_(p), columns_(points.columns), level_(level) {
    if ((p != 1 && p != 2 && p != infinity) || columns_ > max_columns) return;
    center_ = medians(points, ids);
    const double spread = widest_offset(points, ids, execution);
    if (spread == infinity) return;
    // Far above 1, so that an outlier does not push the other points into underflow.
    scale_ = std::ldexp(1.0, 40 - std::ilogb(std::max(spread, 0x1p-860)));
    pack(points, ids, execution);
  }

  /// Zero if these points cannot be sketched.
  std::size_t padded_size() const { return biases_.size(); }
  std::size_t columns() const { return columns_; }
  simd::Level level() const { return level_; }

  double key(double distance) const {
    const double scaled = distance * scale_;
    return p_ == 2 ? scaled * scaled : scaled;
  }

  /// Writes a query as score() reads it. One too far out for float32 gets an infinite margin.
  DBL_KERNEL ScoreError encode(Span<const double> query, float* out) const {
    const double factor = p_ == 2 ? -2 * scale_ : scale_;
    for (std::size_t j = 0; j < columns_; ++j) {
      out[j] = static_cast<float>(std::clamp((query[j] - center_[j]) * factor, -0x1p60, 0x1p60));
    }
    const double squares = sum_over(out, [](double value) { return value * value; });
    if (squares > 0x1p110) {
      std::fill(out, out + columns_, 0.0F);
      return {0, 0, infinity};
    }
    constexpr double unit = 1.125 * 0x1p-24;
    const double growth = static_cast<double>(columns_ + 5) * unit;
    constexpr double underflow = 0x1p-100;
    // The offset comes from the rounded query, which costs another 2 u |a|^2.
    if (p_ == 2)
      return {squares / 4, 3 * growth, (5 * growth + 2 * unit) * squares / 4 + underflow};
    return {0, growth,
            2 * unit * sum_over(out, [](double value) { return std::abs(value); }) + underflow};
  }

  /// Scores encoded queries against `count` points from `first`, both multiples of `padding`.
  void score(const float* queries, std::size_t query_count, std::size_t first, std::size_t count,
             float* scores) const {
    const simd::TileJob<float> job{queries, query_count, columns_, panels_.data() + first * columns_,
                                   count, columns_, biases_.data() + first, 0, scores};
    if (p_ == 2) return simd::run<simd::Tiles<simd::Product>>(level_, job);
    if (p_ == 1) return simd::run<simd::Tiles<AbsoluteSum>>(level_, job);
    simd::run<simd::Tiles<AbsoluteMax>>(level_, job);
  }

 private:
  static constexpr std::size_t max_columns = std::size_t{1} << 19;

  template <class Term>
  DBL_KERNEL double sum_over(const float* values, const Term& term) const {
    std::array<double, 8> sums{};
    std::size_t j = 0;
    for (; j + sums.size() <= columns_; j += sums.size()) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += term(values[j + lane]);
    }
    double sum =
        ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
    for (; j < columns_; ++j) sum += term(values[j]);
    return sum;
  }

  /// Of a sample. The margin grows with the distance from the centre, and outliers drag a mean.
  template <class T>
  static std::vector<double> medians(const DenseRows<T>& points, Span<const PointId> ids) {
    std::vector<double> sample(std::min<std::size_t>(ids.size(), 31));
    std::vector<double> center(points.columns);
    for (std::size_t j = 0; j < points.columns; ++j) {
      for (std::size_t i = 0; i < sample.size(); ++i) {
        sample[i] = points[ids[i * ids.size() / sample.size()]][j];
      }
      double* const middle = &sample[sample.size() / 2];
      std::nth_element(sample.data(), middle, sample.data() + sample.size());
      center[j] = *middle;
    }
    return center;
  }

  template <class T>
  double widest_offset(const DenseRows<T>& points, Span<const PointId> ids,
                       const Execution& execution) const {
    constexpr std::size_t grain = 256;
    std::vector<double> widest(divide_up(ids.size(), grain));
    parallel_blocks(
        execution, ids.size(), grain, [&] { return std::vector<double>(columns_); },
        [&](std::vector<double>& by_column, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) {
            const T* const row = points[ids[i]].data();
            for (std::size_t j = 0; j < by_column.size(); ++j) {
              const double offset = std::abs(row[j] - center_[j]);
              by_column[j] = offset > by_column[j] ? offset : by_column[j];
            }
          }
          for (const double offset : by_column)
            widest[begin / grain] = std::max(widest[begin / grain], offset);
        });
    return *std::max_element(widest.begin(), widest.end());
  }

  template <class T>
  void pack(const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution) {
    const std::size_t width = simd::panel_width<float>(level_);
    biases_.resize(round_up(ids.size(), padding));
    panels_.resize(biases_.size() * columns_);
    parallel_for(execution, biases_.size() / width, 256 / width, [&](std::size_t panel) {
      std::array<const T*, padding> rows{};
      std::array<double, padding> squares{};
      for (std::size_t i = 0; i < width; ++i) {
        rows[i] = points[ids[std::min(panel * width + i, ids.size() - 1)]].data();
      }
      float* out = panels_.data() + panel * width * columns_;
      for (std::size_t j = 0; j < columns_; ++j, out += width) {
        for (std::size_t i = 0; i < width; ++i) {
          const double value = (rows[i][j] - center_[j]) * scale_;
          out[i] = static_cast<float>(value);
          squares[i] += value * value;
        }
      }
      for (std::size_t i = 0; i < width; ++i) {
        biases_[panel * width + i] = p_ == 2 ? static_cast<float>(squares[i]) : 0;
      }
    });
    std::fill(biases_.data() + ids.size(), biases_.data() + biases_.size(),
              std::numeric_limits<float>::infinity());
  }

  double p_;
  std::size_t columns_;
  simd::Level level_;
  std::vector<double> center_;
  double scale_ = 1;
  simd::Buffer<float> panels_;
  simd::Buffer<float> biases_;
};

}  // namespace dbl::detail
