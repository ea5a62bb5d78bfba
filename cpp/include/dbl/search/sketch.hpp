// Scores: quick float32 stand-ins for distances, whose error score_error.hpp bounds.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/score_error.hpp"
#include "dbl/search/spread.hpp"
#include "dbl/simd/math.hpp"
#include "dbl/simd/shuffle.hpp"
#include "dbl/simd/tile.hpp"

namespace dbl::detail {

/// The tile rule for p = 1 and p = infinity, which folds absolute differences by sum or maximum.
template <class Fold>
struct AbsoluteDifferences : simd::MatrixSums<float> {
  template <class Isa, class V>
  DBL_KERNEL static void add(V& sum, float query, const V& points) {
    V difference = points - query;
    simd::drop_signs(difference);
    Fold::fold(difference, sum);
    sum = difference;
  }
};

/// The tile rule for p = 2 by differences. Queries come times -2; a bias only marks the padding.
struct SquareSum : simd::MatrixSums<float> {
  template <class V>
  DBL_KERNEL void start(V& sum, std::size_t row, std::size_t first) const {
    MatrixSums::start(sum, row, first);
    sum = sum <= std::numeric_limits<float>::max() ? V{} : sum;
  }

  template <class Isa, class V>
  DBL_KERNEL static void add(V& sum, float query, const V& points) {
    const V difference = points + query / 2;
    sum += difference * difference;
  }
};

/// The tile rule for any other p, which takes powers by series.
struct PowerSum : simd::MatrixSums<float> {
  float p;

  template <class Isa, class V>
  DBL_KERNEL void add(V& sum, float query, const V& points) const {
    V term = points - query;
    simd::drop_signs(term);
    simd::take_log2(term);
    term *= p;
    simd::Greatest::fold(term, V{} - 120);
    simd::take_exp2(term);
    sum += term;
  }
};

/// A centred and scaled float32 copy of dense points, laid out in panels for quick scoring.
class Sketch {
 public:
  /// The points are padded to a multiple of this, with infinite scores.
  static constexpr std::size_t padding = 64;

  template <class T>
  Sketch(double p, const DenseRows<T>& points, Span<const PointId> ids, const Spread& bulk,
         const Execution& execution, simd::Level level)
      : p_(p), columns_(points.columns), level_(level) {
    if (!has_score_error(p, columns_)) return;
    center_ = bulk.center;
    const double spread = bulk.widest;
    if (spread == infinity) return;
    // Points go far above 1, so that an outlier does not push the others into underflow, and
    // queries may go further, as long as no term passes 2^104.
    const double power = p == infinity ? 2 : std::max(p, 2.0);
    scale_ =
        std::ldexp(1.0, static_cast<int>(72 / power) - 2 - std::ilogb(std::max(spread, 0x1p-860)));
    largest_query_ = std::exp2(104 / power - 1);
    pack(points, ids, execution);
  }

  /// Zero if these points cannot be sketched.
  std::size_t padded_size() const { return biases_.size(); }
  std::size_t columns() const { return columns_; }
  simd::Level level() const { return level_; }
  bool is_euclidean() const { return p_ == 2; }
  /// Where each point's score starts: its squared length if Euclidean, and infinity if padding.
  Span<const float> biases() const { return {biases_.data(), biases_.size()}; }
  /// The greatest Euclidean length of a point, or 1 if that is more.
  float longest() const { return longest_; }
  const float* panel(std::size_t first_point) const { return &panels_[first_point * columns_]; }

  /// The key of a distance is what its score stands for: scaled, and to the power p if finite.
  double key(double distance) const {
    const double scaled = distance * scale_;
    if (!is_plain_order(p_)) return std::pow(scaled, p_);
    return p_ == 2 ? scaled * scaled : scaled;
  }

  /// Writes a query as score() reads it. One too far out for float32 gets an infinite margin.
  template <class T>
  ScoreError encode(Span<const T> query, float* out) const {
    const auto [magnitude, largest] =
        p_ == 2 ? simd::run<Encode<true>>(level_, query, center_.data(), scale_, out)
                : simd::run<Encode<false>>(level_, query, center_.data(), scale_, out);
    if (largest <= largest_query_) return score_error(p_, columns_, magnitude);
    std::fill(out, out + columns_, 0.0F);
    return {0, 0, infinity};
  }

  /// Whether an encoded query's error is large beside all that the scores can differ by.
  bool is_far_out(const ScoreError& error) const {
    const double range = (4 * std::sqrt(error.offset) + longest_) * longest_;
    return error.absolute == infinity || (is_euclidean() && error.absolute > range / 256);
  }

  /// The error of a Euclidean query's scores if they are taken `by_differences`.
  ScoreError error_by_differences(const ScoreError& error) const {
    return error.absolute < infinity ? power_sum_error(2, columns_, std::sqrt(error.offset))
                                     : error;
  }

  /// Scores encoded queries against `count` points from `first`, both multiples of `padding`.
  void score(const float* queries, std::size_t query_count, std::size_t first, std::size_t count,
             float* scores, bool by_differences = false) const {
    const simd::TileJob<float> job{queries, query_count, columns_, panel(first), count, columns_};
    const simd::MatrixSums<float> sums{&biases_[first], 0, scores, count};
    const auto run = [&](const auto& rule) { simd::run<simd::Tiles>(level_, job, rule); };
    if (by_differences) return run(SquareSum{sums});
    if (p_ == 2) return run(simd::Products<float>{sums});
    if (p_ == 1) return run(AbsoluteDifferences<simd::Total>{sums});
    if (p_ == infinity) return run(AbsoluteDifferences<simd::Greatest>{sums});
    run(PowerSum{sums, static_cast<float>(p_)});
  }

 private:
  /// The kernel of encode(). It returns the query's magnitude and its largest absolute coordinate.
  template <bool Euclidean>
  struct Encode {
    template <class Isa, class T>
    DBL_KERNEL static std::pair<double, double> run(Span<const T> query, const double* center,
                                                    double scale, float* out) {
      using Doubles = simd::Vector<double, Isa>;
      using Floats = typename simd::VectorOf<float, Isa::bytes / 2>::Type;
      constexpr double factor = Euclidean ? -2 : 1;
      Doubles magnitudes{};
      Doubles extremes{};
      std::size_t j = 0;
      for (; j + simd::lanes<double, Isa> <= query.size(); j += simd::lanes<double, Isa>) {
        Doubles values;
        Doubles origin;
        simd::load_wide(values, &query[j]);
        simd::load(origin, center + j);
        values = (values - origin) * scale;
        simd::store(out + j, __builtin_convertvector(values * factor, Floats));
        simd::drop_signs(values);
        magnitudes += Euclidean ? values * values : values;
        simd::Greatest::fold(extremes, values);
      }
      double magnitude = simd::reduce<simd::Total>(magnitudes);
      double largest = simd::reduce<simd::Greatest>(extremes);
      for (; j < query.size(); ++j) {
        const double value = (query[j] - center[j]) * scale;
        out[j] = static_cast<float>(value * factor);
        magnitude += Euclidean ? value * value : std::abs(value);
        largest = std::max(largest, std::abs(value));
      }
      return {magnitude, largest};
    }
  };

  template <class T>
  void pack(const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution) {
    const std::size_t width = simd::panel_width<float>(level_);
    biases_.resize(round_up(ids.size(), padding));
    panels_.resize(biases_.size() * columns_);
    parallel_for(execution, biases_.size() / width, 256 / width, [&](std::size_t panel) {
      simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
        constexpr std::size_t lanes = simd::lanes<double, decltype(isa)>;
        for (std::size_t first = panel * width; first < (panel + 1) * width; first += lanes) {
          std::array<const T*, lanes> rows;
          for (std::size_t i = 0; i < lanes; ++i)
            rows[i] = points[ids[std::min(first + i, ids.size() - 1)]].data();
          pack_rows<decltype(isa)>(rows, &panels_[panel * width * columns_ + first % width], width,
                                   &biases_[first]);
        }
      });
    });
    longest_ = std::sqrt(std::max(1.0F, *std::max_element(biases_.begin(), biases_.end())));
    std::fill(biases_.data() + ids.size(), biases_.data() + biases_.size(),
              std::numeric_limits<float>::infinity());
  }

  /// Writes a row into each lane of a panel, whose coordinates lie `width` apart.
  template <class Isa, class Rows>
  DBL_KERNEL void pack_rows(const Rows& rows, float* out, std::size_t width, float* biases) const {
    using Doubles = simd::Vector<double, Isa>;
    using Floats = typename simd::VectorOf<float, Isa::bytes / 2>::Type;
    std::array<Doubles, simd::lanes<double, Isa>> block;
    Doubles squares{};
    const auto write = [&](Doubles& values, std::size_t j) DBL_LAMBDA {
      values = (values - center_[j]) * scale_;
      squares += values * values;
      simd::store(out + j * width, __builtin_convertvector(values, Floats));
    };
    std::size_t j = 0;
    for (; j + block.size() <= columns_; j += block.size()) {
      DBL_UNROLL
      for (std::size_t i = 0; i < block.size(); ++i) simd::load_wide(block[i], rows[i] + j);
      simd::transpose(block);
      DBL_UNROLL
      for (std::size_t i = 0; i < block.size(); ++i) write(block[i], j + i);
    }
    for (std::array<double, simd::lanes<double, Isa>> column{}; j < columns_; ++j) {
      for (std::size_t i = 0; i < column.size(); ++i) column[i] = rows[i][j];
      Doubles values;
      simd::load_wide(values, column.data());
      write(values, j);
    }
    simd::store(biases, p_ == 2 ? __builtin_convertvector(squares, Floats) : Floats{});
  }

  double p_;
  std::size_t columns_;
  simd::Level level_;
  std::vector<double> center_;
  double scale_ = 1;
  double largest_query_ = 0;
  float longest_ = 1;
  simd::Buffer<float> panels_;
  simd::Buffer<float> biases_;
};

}  // namespace dbl::detail
