// Weights::softmax in single precision, with dropout and with its derivatives.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "dbl/model/membership.hpp"
#include "dbl/random.hpp"
#include "dbl/simd/rows.hpp"

namespace dbl::detail {

/// The shares of one example's neighbours. Fill squares(), then call weigh() and differentiate().
class SoftmaxShares {
 public:
  explicit SoftmaxShares(std::size_t k) : squares_(k), shares_(round_up(k, simd::row_padding)) {}

  /// The squared distance to each neighbour.
  float* squares() { return squares_.data(); }
  const float* shares() const { return shares_.data(); }

  /// Fills squares() from a search, and returns the number of neighbours that were reached.
  std::size_t read(const Membership& membership, std::size_t row) {
    const std::size_t count = membership.reached(row);
    for (std::size_t rank = 0; rank < count; ++rank)
      squares_[rank] = static_cast<float>(membership.relative_square(row, rank, count));
    return count;
  }

  /// Computes the shares. Each neighbour is left out with the chance `dropout`, except for one of
  /// the innermost. `least_mean` keeps the derivatives finite where all the neighbours coincide.
  template <class Isa>
  DBL_KERNEL void weigh(std::size_t count, float sharpness, float least_mean, float dropout,
                        std::uint64_t seed) {
    count_ = count;
    if (count == 0) return;
    mean_ = 0;
    const std::size_t inner = innermost(count);
    for (std::size_t rank = 0; rank < inner; ++rank) mean_ += squares_[rank];
    mean_ = mean_ / static_cast<float>(inner) + least_mean;
    steepness_ = sharpness / mean_;
    const std::size_t spared = random_bits(seed, count) % inner;
    const auto threshold = static_cast<std::uint64_t>(dropout * 0x1p32F);
    for (std::size_t rank = 0; rank < count; ++rank) {
      const bool is_dropped = (random_bits(seed, rank) >> 32 < threshold) & (rank != spared);
      shares_[rank] =
          static_cast<float>(is_dropped) * simd::no_exponent - steepness_ * squares_[rank];
    }
    float* const shares = shares_.data();
    const std::size_t width = round_up(count, simd::row_padding);
    std::fill(shares + count, shares + width, simd::no_exponent);
    const float total = simd::exponentiate<Isa>(shares, simd::greatest<Isa>(shares, width), width);
    simd::multiply<Isa>(shares, 1 / total, width);
  }

  /// Turns derivatives by the shares into derivatives by the squares, in place. Returns the
  /// derivative by the logarithm of the sharpness.
  DBL_KERNEL float differentiate(float* slopes) const {
    if (count_ == 0) return 0;
    float average = 0;
    for (std::size_t rank = 0; rank < count_; ++rank) average += shares_[rank] * slopes[rank];
    float by_sharpness = 0;
    for (std::size_t rank = 0; rank < count_; ++rank) {
      slopes[rank] = -steepness_ * shares_[rank] * (slopes[rank] - average);
      by_sharpness += slopes[rank] * squares_[rank];
    }
    const std::size_t inner = innermost(count_);
    const float through_mean = by_sharpness / mean_ / static_cast<float>(inner);
    for (std::size_t rank = 0; rank < inner; ++rank) slopes[rank] -= through_mean;
    return by_sharpness;
  }

 private:
  simd::Buffer<float> squares_;
  simd::Buffer<float> shares_;
  std::size_t count_ = 0;
  float mean_ = 1;
  float steepness_ = 0;
};

}  // namespace dbl::detail
