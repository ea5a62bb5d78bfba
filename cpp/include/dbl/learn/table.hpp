// A matrix of parameters, its gradient, and the rule by which it descends.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/points.hpp"
#include "dbl/simd/rows.hpp"

namespace dbl {

/// A view of a row-major matrix that training changes in place. Its width is a multiple of
/// simd::row_padding, and the padding is zero.
struct Parameters {
  float* values = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;

  float* operator[](std::size_t row) const { return values + row * width; }
};

namespace detail {

/// The rows that one task owns. Each row is summed by one task, in the order of the batch, so the
/// result does not depend on how the rows are divided.
struct RowRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  static RowRange part(std::size_t rows, std::size_t index, std::size_t parts) {
    return {rows * index / parts, rows * (index + 1) / parts};
  }
  bool holds(std::int64_t row) const { return static_cast<std::size_t>(row) - begin < end - begin; }
};

/// A matrix of parameters with its gradient. It steps as RMSProp does, but with one running mean
/// square, or power, for each row, so that the axes do not matter. Only touched rows move.
class Table {
 public:
  /// A step is divided by the root of: row_share x the row's power + the mean of all powers.
  /// `units`, if given, is the natural length of a step in each row. With `momentum`, a row follows
  /// a running mean of its gradients, which keeps that share at each step.
  Table(const Parameters& parameters, float row_share, const float* units = nullptr,
        float momentum = 0)
      : parameters_(parameters),
        row_share_(row_share),
        units_(units),
        momentum_(momentum),
        velocity_(momentum > 0 ? parameters.rows * parameters.width : 0, 0.0F),
        gradient_(parameters.rows * parameters.width),
        powers_(round_up(parameters.rows, simd::row_padding)),
        ones_(powers_.size(), 1),
        updates_(parameters.rows),
        touched_(parameters.rows) {
    std::fill(gradient_.begin(), gradient_.end(), 0.0F);
  }

  const Parameters& parameters() const { return parameters_; }
  Span<const float> gradient() const { return {gradient_.data(), gradient_.size()}; }

  RowRange part(std::size_t index, std::size_t parts) const {
    return RowRange::part(parameters_.rows, index, parts);
  }

  /// Marks a row as touched, and returns its gradient for the caller to add to.
  float* touch(std::size_t row) {
    touched_[row] = 1;
    return &gradient_[row * parameters_.width];
  }

  float* touch_all() {
    std::fill(touched_.begin(), touched_.end(), 1);
    return gradient_.data();
  }

  /// Updates the rows' powers from the complete gradient. After it come pool() and descend().
  template <class Isa>
  DBL_KERNEL void measure(RowRange range) {
    for (std::size_t row = range.begin; row < range.end; ++row) {
      if (touched_[row] == 0) continue;
      const float* const slopes = touch(row);
      const float power = simd::dot<Isa>(slopes, slopes, parameters_.width) * squared_unit(row);
      updates_[row] = std::min(updates_[row] + 1, memory);
      powers_[row] += (std::min(power, highest_power) - powers_[row]) / updates_[row];
    }
  }

  template <class Isa>
  DBL_KERNEL void pool() {
    mean_power_ = simd::dot<Isa>(powers_.data(), ones_.data(), powers_.size()) /
                  static_cast<float>(std::max<std::size_t>(parameters_.rows, 1));
  }

  /// Calls after(row) for each row that moved, and clears the gradient.
  template <class Isa, class After>
  DBL_KERNEL void descend(RowRange range, float rate, const After& after) {
    for (std::size_t row = range.begin; row < range.end; ++row) {
      if (touched_[row] == 0) continue;
      float* const slopes = touch(row);
      const float power = row_share_ * powers_[row] + mean_power_ + lowest_power;
      const float factor = -rate * squared_unit(row) / std::sqrt(power);
      float* const values = parameters_[row];
      float* const velocity = momentum_ > 0 ? &velocity_[row * parameters_.width] : nullptr;
      for (std::size_t t = 0; t < parameters_.width; t += simd::lanes<float, Isa>) {
        simd::Vector<float, Isa> direction = simd::Aligned<Isa>::at(slopes + t);
        if (velocity != nullptr) {
          direction += momentum_ * (simd::Aligned<Isa>::at(velocity + t) - direction);
          simd::store(velocity + t, direction);
        }
        simd::Vector<float, Isa> value;
        simd::load(value, values + t);
        simd::store(values + t, value + factor * direction);
        simd::store(slopes + t, simd::Vector<float, Isa>{});
      }
      touched_[row] = 0;
      after(row);
    }
  }

 private:
  static constexpr float memory = 20;  // steps
  // Rounding noise must not be scaled up into steps, and sums of powers must stay finite.
  static constexpr float lowest_power = 1e-16F;
  static constexpr float highest_power = 1e30F;

  float squared_unit(std::size_t row) const {
    return units_ == nullptr ? 1 : units_[row] * units_[row];
  }

  Parameters parameters_;
  float row_share_;
  const float* units_;
  float momentum_;
  simd::Buffer<float> velocity_;
  simd::Buffer<float> gradient_;
  std::vector<float> powers_;
  std::vector<float> ones_;
  std::vector<float> updates_;
  std::vector<std::uint8_t> touched_;
  float mean_power_ = 0;
};

}  // namespace detail
}  // namespace dbl
