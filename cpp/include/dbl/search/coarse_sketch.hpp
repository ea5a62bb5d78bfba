// The stage of a Euclidean dense scan that lies between bytes and float32.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "dbl/search/sketch.hpp"
#include "dbl/simd/byte_products.hpp"

namespace dbl::detail {

/// A Euclidean sketch rounded to 16-bit integers, which SIMD multiplies twice as fast as float32.
/// The float32 score is |b|^2 + q.b, where q = -2 a. Here q is scaled to length R, and all points
/// by one factor to lengths up to R, and both are rounded. With e = sqrt(d) / 2R, and B the length
/// of the longest point, that moves q.b by at most (2 e + e^2) |q| B. The integer sums are exact.
class CoarseSketch {
 public:
  CoarseSketch(const Sketch& fine, const Execution& execution)
      : level_(fine.level()), columns_(fine.columns()), biases_(fine.biases()) {
    // With fewer columns the products are not the bottleneck, and with more the margin is too wide.
    if (!fine.is_euclidean() || biases_.empty() || columns_ < 8 || columns_ > 4096) return;
    longest_ = fine.longest();
    const double error = 0.51 * std::sqrt(columns_) / full_length;  // e, and the scaling's rounding
    product_error_ = 1.01 * (2 * error + error * error) * longest_;
    const std::size_t width = simd::panel_width<float>(level_);
    panels_.resize(biases_.size() * words());
    parallel_for(execution, biases_.size() / width, 256 / width, [&](std::size_t panel) {
      simd::run<Round>(level_, fine.panel(panel * width), columns_ * width, words() * width,
                       full_length / longest_, &panels_[panel * width * words()]);
    });
  }

  bool empty() const { return panels_.empty(); }

  /// A word holds coordinates j and j + words().
  std::size_t words() const { return divide_up(columns_, 2); }

  /// Rounds a query from Sketch::encode() and widens its error. Returns the unit of its products.
  float encode(const float* query, ScoreError& error, std::int32_t* out) const {
    const float length = std::max(2 * std::sqrt(static_cast<float>(error.offset)), 1.0F);
    error.absolute += product_error_ * length;
    simd::run<Round>(level_, query, columns_, words(), full_length / length, out);
    return length * (longest_ / (full_length * full_length));
  }

  /// As Sketch::score(), with each query's unit.
  void score(const std::int32_t* queries, const float* units, std::size_t query_count,
             std::size_t first, std::size_t count, float* scores) const {
    const simd::TileJob<std::int32_t> job{queries, query_count, words(), &panels_[first * words()],
                                          count,   words()};
    const float* const biases = &biases_[first];
    level_ == simd::Level::avx512
        ? simd::run<simd::Tiles>(level_, job, IntegerProducts<true>{units, biases, scores, count})
        : simd::run<simd::Tiles>(level_, job, IntegerProducts<false>{units, biases, scores, count});
  }

 private:
  static constexpr float full_length = 32000;  // R

  /// The kernel that scales values, rounds them to 16 bits and packs two in each word.
  struct Round {
    template <class Isa>
    DBL_KERNEL static void run(const float* values, std::size_t count, std::size_t words,
                               float scale, std::int32_t* out) {
      const auto rounded = [&](std::size_t i) {
        return static_cast<std::int32_t>(values[i] * scale + 32768.5F) - 32768;
      };
      const std::size_t pairs = count - words;
      for (std::size_t i = 0; i < pairs; ++i)
        out[i] = rounded(i + words) * 65536 + (rounded(i) & 0xFFFF);
      for (std::size_t i = pairs; i < words; ++i) out[i] = rounded(i) & 0xFFFF;
    }
  };

  /// The tile rule that adds up integer products, and turns each sum into a float32 score.
  template <bool HasVnni>
  struct IntegerProducts {
    const float* units;
    const float* biases;
    float* scores;
    std::size_t stride;

    template <class V>
    DBL_KERNEL static void start(V& sum, std::size_t /*row*/, std::size_t /*first*/) {
      sum = V{};
    }

    template <class Isa, class V>
    DBL_KERNEL static void add(V& sum, std::int32_t query, const V& points) {
      if constexpr (simd::fuses<HasVnni, V>) {
        simd::fuse_pair_products(sum, query, points);
      } else {
        Isa::add_pair_products(sum, query, points);
      }
    }

    template <class V>
    DBL_KERNEL void finish(const V& sum, std::size_t row, std::size_t first) const {
      using Floats = simd::Like<float, V>;
      Floats score;
      simd::load(score, biases + first);
      score += __builtin_convertvector(sum, Floats) * units[row];
      simd::store(scores + row * stride + first, score);
    }
  };

  simd::Level level_;
  std::size_t columns_;
  Span<const float> biases_;  // the fine sketch's
  float longest_ = 0;
  double product_error_ = 0;  // for each unit of a query's length
  simd::Buffer<std::int32_t> panels_;
};

}  // namespace dbl::detail
