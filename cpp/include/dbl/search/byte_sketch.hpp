// The fastest and least precise stage of a Euclidean dense scan.
//
// The float32 score is |b|^2 + q.b, where q = -2 a. Here q and b are rounded to q' and b', which
// moves q.b by at most |q'| |b - b'| + |q - q'| |b|. Those residuals are measured, not estimated.
//
// The columns are cut into segments, and each segment of each row has a unit of its own. A word
// holds four of its integers. AVX2 adds the products of the first two into one 16-bit sum and those
// of the last two into another, so each of these halves has a limit on its length. Only the final
// sums must fit, since any wrapping on the way cancels out.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/search/sketch.hpp"
#include "dbl/simd/byte_products.hpp"

namespace dbl::detail {

/// A Euclidean sketch rounded to bytes, which SIMD multiplies four times as fast as float32.
class ByteSketch {
 public:
  /// One segment of an encoded query.
  struct Segment {
    float unit;
    /// Where its sums start, which cancels the offset that makes the points' bytes unsigned.
    std::int32_t start;
  };

  ByteSketch(const Sketch& fine, const Execution& execution)
      : level_(fine.level()), columns_(fine.columns()), biases_(fine.biases()) {
    // With fewer points or columns, the wider margin costs more than the faster products save.
    if (!fine.is_euclidean() || !simd::has_byte_products(level_) || biases_.size() < 8192 ||
        columns_ < 48) {
      return;
    }
    segments_ = divide_up(columns_, 4 * most_depth);
    depth_ = divide_up(columns_, 4 * segments_);
    panels_.resize(biases_.size() * words());
    units_.resize(biases_.size() * segments_);
    std::vector<float> residuals(biases_.size());
    const std::size_t width = simd::panel_width<float>(level_);
    parallel_for(execution, biases_.size() / width, 256 / width, [&](std::size_t panel) {
      simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
        round_panel<decltype(isa)>(fine.panel(panel * width), panel * width, residuals.data());
      });
    });
    longest_ = fine.longest();
    residual_ = std::sqrt(*std::max_element(residuals.begin(), residuals.end()));
  }

  bool empty() const { return segments_ == 0; }
  std::size_t segments() const { return segments_; }
  std::size_t words() const { return segments_ * depth_; }

  /// Rounds a query from Sketch::encode(), and widens its error.
  void encode(const float* query, ScoreError& error, std::int32_t* words, Segment* out) const {
    simd::VectorOf<float, sizeof(float)>::Type squares{};
    for (std::size_t s = 0; s < segments_; ++s, words += depth_) {
      round_segment(query, 1, s, query_limits, words, &out[s].unit, squares);
      std::array<std::int32_t, 2> starts{};
      for (const std::int32_t word : Span(words, depth_)) {
        DBL_UNROLL
        for (std::size_t byte = 0; byte < 4; ++byte)
          starts[byte / 2] -= point_offset * static_cast<std::int8_t>(word >> byte * 8);
      }
      out[s].start = simd::start_of_byte_sums(level_, starts[0], starts[1]);
    }
    const double length = std::max(2 * std::sqrt(error.offset), 1.0);
    const double residual = std::sqrt(squares[0]);
    // The factor and the last term cover the float32 arithmetic of the residuals and the units.
    error.absolute += 1.05 * ((length + residual) * residual_ + residual * longest_) +
                      0x1p-18 * length * longest_;
  }

  /// As Sketch::score().
  void score(const std::int32_t* queries, const Segment* segments, std::size_t query_count,
             std::size_t first, std::size_t count, float* scores) const {
    for (std::size_t s = 0; s < segments_; ++s) {
      const std::size_t place = s * biases_.size() + first;
      const simd::TileJob<std::int32_t> job{queries + s * depth_,     query_count, words(),
                                            &panels_[place * depth_], count,       depth_};
      const simd::MatrixSums<float> sums{s == 0 ? &biases_[first] : scores, s == 0 ? 0 : count,
                                         scores, count};
      const float* const units = &units_[place];
      level_ == simd::Level::avx512
          ? simd::run<simd::Tiles>(level_, job,
                                   ByteProducts<true>{sums, segments + s, segments_, units})
          : simd::run<simd::Tiles>(level_, job,
                                   ByteProducts<false>{sums, segments + s, segments_, units});
    }
  }

 private:
  /// What a segment's values are scaled to, before they are rounded.
  struct Limits {
    float value;
    float half_length;
    std::int32_t offset;
  };

  // Rounding lengthens a half of 64 values by at most 4, and 154 x 212 is below 2^15. So is a pair
  // of products, 2 x 128 x 127, which would otherwise saturate.
  static constexpr std::size_t most_depth = 32;
  static constexpr std::int32_t point_offset = 64;
  static constexpr Limits point_limits{64, 150, point_offset};
  static constexpr Limits query_limits{127, 208, 0};

  /// The tile rule that adds one segment's products to the scores.
  template <bool HasVnni>
  struct ByteProducts {
    simd::MatrixSums<float> scores;
    const Segment* segments;
    std::size_t stride;
    const float* units;

    template <class V>
    DBL_KERNEL void start(V& sum, std::size_t row, std::size_t /*first*/) const {
      simd::start_byte_sums(sum, segments[row * stride].start);
    }

    template <class Isa, class V>
    DBL_KERNEL static void add(V& sum, std::int32_t query, const V& points) {
      if constexpr (simd::fuses<HasVnni, V>) {
        simd::fuse_byte_products(sum, query, points);
      } else {
        simd::add_byte_products(sum, query, points);
      }
    }

    template <class V>
    DBL_KERNEL void finish(V& sum, std::size_t row, std::size_t first) const {
      using Floats = simd::Like<float, V>;
      if constexpr (!simd::fuses<HasVnni, V>) simd::finish_byte_sums(sum);
      Floats score;
      Floats point_units;
      scores.start(score, row, first);
      simd::load(point_units, units + first);
      score += __builtin_convertvector(sum, Floats) * point_units * segments[row * stride].unit;
      scores.finish(score, row, first);
    }
  };

  template <class Isa>
  DBL_KERNEL void round_panel(const float* panel, std::size_t first, float* residuals) {
    constexpr std::size_t lanes = simd::lanes<float, Isa>;
    constexpr std::size_t width = simd::tile_vectors(Isa::bytes) * lanes;
    for (std::size_t lane = 0; lane < width; lane += lanes) {
      simd::Vector<float, Isa> squares{};
      for (std::size_t s = 0; s < segments_; ++s) {
        const std::size_t place = s * biases_.size() + first;
        round_segment(panel + lane, width, s, point_limits, &panels_[place * depth_ + lane],
                      &units_[place + lane], squares);
      }
      simd::store(residuals + first + lane, squares);
    }
  }

  /// Rounds a segment of the row in each lane, and adds to its squared residual. In `values` and
  /// in `words`, one coordinate is `stride` after the other.
  template <class Floats>
  DBL_KERNEL void round_segment(const float* values, std::size_t stride, std::size_t segment,
                                const Limits& limits, std::int32_t* words, float* units,
                                Floats& residuals) const {
    using Integers = simd::Like<std::int32_t, Floats>;
    const std::size_t first = segment * 4 * depth_;
    const auto read = [&](Floats& value, std::size_t j) DBL_LAMBDA {
      value = Floats{};
      if (first + j < columns_) simd::load(value, values + (first + j) * stride);
    };
    Floats value;
    std::array<Floats, 4> squares{};
    std::array<Floats, 4> largest{};
    for (std::size_t word = 0; word < depth_; ++word) {
      DBL_UNROLL
      for (std::size_t byte = 0; byte < 4; ++byte) {
        read(value, 4 * word + byte);
        squares[byte] += value * value;
        simd::Greatest::fold(largest[byte], value * value);
      }
    }
    // The floor keeps the squares that matter from underflowing.
    Floats unit = Floats{} + 0x1p-80F;
    for (std::size_t byte = 0; byte < 4; ++byte) {
      const Floats half = squares[byte] + squares[byte ^ 1];
      simd::Greatest::fold(unit, half / (limits.half_length * limits.half_length));
      simd::Greatest::fold(unit, largest[byte] / (limits.value * limits.value));
    }
    for (std::size_t i = 0; i < simd::lanes_of<Floats>; ++i) units[i] = std::sqrt(unit[i]);
    simd::load(unit, units);
    const Floats scale = 1 / unit;
    for (std::size_t word = 0; word < depth_; ++word) {
      simd::Like<std::uint32_t, Floats> packed{};
      Floats of_word{};
      DBL_UNROLL
      for (std::size_t byte = 0; byte < 4; ++byte) {
        read(value, 4 * word + byte);
        const Integers rounded = __builtin_convertvector(value * scale + 128.5F, Integers) - 128;
        value -= __builtin_convertvector(rounded, Floats) * unit;
        of_word += value * value;
        packed |= reinterpret_cast<decltype(packed)>((rounded + limits.offset) & 0xFF) << 8 * byte;
      }
      residuals += of_word;
      simd::store(words + word * stride, reinterpret_cast<Integers>(packed));
    }
  }

  simd::Level level_;
  std::size_t columns_;
  Span<const float> biases_;  // the fine sketch's
  std::size_t segments_ = 0;
  std::size_t depth_ = 0;  // the words of a segment
  double longest_ = 0;     // the greatest |b|
  double residual_ = 0;    // the greatest |b - b'|
  simd::Buffer<std::int32_t> panels_;
  simd::Buffer<float> units_;
};

}  // namespace dbl::detail
