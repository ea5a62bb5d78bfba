// A chamber's map under training: from features to its coordinates and to the linear term.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "dbl/learn/features.hpp"
#include "dbl/learn/table.hpp"

namespace dbl {

/// A view of how the features divide into parts, such as the knots or the categories of a column.
struct FeatureParts {
  Span<const std::int64_t> offsets;
  /// For each part, how strongly the group lasso shrinks it as a whole.
  Span<const float> penalties;
  /// For each feature that is a knot, the column's standardised value there, and the share of the
  /// examples that lie beyond the knot before it. That share is 1 at a curve's first knot, and 0
  /// for features of other kinds.
  Span<const float> heights;
  Span<const float> tails;
};

namespace detail {

/// The parameters of a curve are its slope, in the row of its first knot, and then a further rise
/// towards each later knot. Small steps in those keep it smooth, as steps in its values would not.
class ChamberMap {
 public:
  ChamberMap(const Features& features, const FeatureParts& parts, const Parameters& parameters,
             std::size_t tile_rows)
      : features_(features),
        parts_(parts),
        width_(parameters.width),
        table_(parameters, 9, nullptr, momentum),
        dense_(tile_rows * features.stride()),
        product_(features.is_sparse() ? 0 : parameters.rows * width_) {
    for (std::size_t part = 0; part + 1 < parts.offsets.size(); ++part)
      if (parts.tails[range(part).begin] > 0) curves_.resize(parameters.rows * width_);
  }

  static constexpr float momentum = 0.8F;

  Table& table() { return table_; }

  /// Takes the present parameters for a whole map. Those of a curve restart at 0, and from now on
  /// stand for what is added to it, since not every curve is one that parameters could give.
  void adopt_curves() {
    if (curves_.empty()) return;
    const Parameters& parameters = table_.parameters();
    adopted_.assign(parameters[0], parameters[parameters.rows]);
    for (std::size_t part = 0; part + 1 < parts_.offsets.size(); ++part) {
      const auto [first, end] = range(part);
      if (parts_.tails[first] > 0) std::fill(parameters[first], parameters[end], 0.0F);
    }
  }

  /// Returns the map that some parameters stand for, which embed() then uses.
  template <class Isa>
  DBL_KERNEL const float* use(const float* parameters) {
    if (curves_.empty()) return map_ = parameters;
    for (std::size_t part = 0; part + 1 < parts_.offsets.size(); ++part) {
      const auto [first, end] = range(part);
      if (parts_.tails[first] == 0) {
        std::copy(parameters + first * width_, parameters + end * width_, &curves_[first * width_]);
        continue;
      }
      for (std::size_t t = 0; t < width_; t += simd::lanes<float, Isa>) {
        const auto at = [&](std::size_t row) DBL_LAMBDA -> decltype(auto) {
          return simd::Aligned<Isa>::at(parameters + row * width_ + t);
        };
        simd::Vector<float, Isa> level{};  // so that the curve's mean is 0
        for (std::size_t row = first + 1; row < end; ++row) level -= parts_.tails[row] * at(row);
        for (std::size_t row = first; row < end; ++row) {
          if (row > first) level += at(row);
          simd::Aligned<Isa>::at(&curves_[row * width_ + t]) =
              level + parts_.heights[row] * at(first);
        }
      }
      if (adopted_.empty()) continue;
      simd::add_multiple<Isa>(&curves_[first * width_], 1, &adopted_[first * width_],
                              (end - first) * width_);
    }
    return map_ = curves_.data();
  }

  /// Writes the examples' images. Each feature is left out with the chance `dropout`.
  template <class Isa>
  DBL_KERNEL void embed(Span<const std::int64_t> examples, float dropout, std::uint64_t seed,
                        float* images) {
    seed_ = seed;
    dropped_ = static_cast<std::uint32_t>(dropout * 0x1p32F);
    kept_scale_ = 1 / (1 - dropout);
    if (features_.is_sparse()) {
      std::fill_n(images, examples.size() * width_, 0.0F);
      return for_each_entry(
          examples, [&](std::size_t slot, std::size_t row, float value) DBL_LAMBDA {
            simd::add_multiple<Isa>(images + slot * width_, value, map_ + row * width_, width_);
          });
    }
    const std::size_t stride = features_.stride();
    for (std::size_t slot = 0; slot < examples.size(); ++slot)
      features_.read(examples[slot], &dense_[slot * stride]);
    for (std::size_t i = 0; i < examples.size() * stride && dropped_ > 0; ++i) dense_[i] *= mask(i);
    simd::NarrowProduct{dense_.data(), stride, 1, features_.columns, map_, width_, images}
        .compute<Isa>(0, examples.size());
  }

  /// Adds the gradient, given that by the images of the last call of embed().
  template <class Isa>
  DBL_KERNEL void gather(Span<const std::int64_t> examples, const float* by_image) {
    if (features_.is_sparse()) {
      return for_each_entry(
          examples, [&](std::size_t slot, std::size_t row, float value) DBL_LAMBDA {
            simd::add_multiple<Isa>(table_.touch(row), value, by_image + slot * width_, width_);
          });
    }
    simd::NarrowProduct{dense_.data(), 1,      features_.stride(), examples.size(),
                        by_image,      width_, product_.data()}
        .compute<Isa>(0, features_.columns);
    for (std::size_t row = 0; row < features_.columns; ++row)
      simd::add_multiple<Isa>(table_.touch(row), 1, &product_[row * width_], width_);
  }

  /// Turns the gradient by the curves' values into that by their parameters.
  template <class Isa>
  DBL_KERNEL void finish_gradient() {
    for (std::size_t part = 0; part + 1 < parts_.offsets.size() && !curves_.empty(); ++part) {
      const auto [first, end] = range(part);
      for (std::size_t t = 0; t < width_ && parts_.tails[first] > 0; t += simd::lanes<float, Isa>) {
        const auto at = [&](std::size_t row) DBL_LAMBDA -> decltype(auto) {
          return simd::Aligned<Isa>::at(table_.touch(row) + t);
        };
        simd::Vector<float, Isa> total{};
        simd::Vector<float, Isa> by_slope{};
        for (std::size_t row = end; row-- > first;) {
          by_slope += parts_.heights[row] * at(row);
          at(row) = total += at(row);
        }
        for (std::size_t row = first + 1; row < end; ++row) at(row) -= parts_.tails[row] * total;
        at(first) = by_slope;
      }
    }
  }

  /// The rises of a curve share `curve_rate` times the rate. Then each part shrinks.
  template <class Isa>
  DBL_KERNEL void descend(float rate, float curve_rate, float shrinkage) {
    const auto nothing = [](std::size_t /*row*/) {};
    for (std::size_t part = 0; part + 1 < parts_.offsets.size(); ++part) {
      const auto [first, end] = range(part);
      const float factor =
          parts_.tails[first] > 0 ? curve_rate / static_cast<float>(end - first) : 1;
      table_.descend<Isa>({first, first + 1}, rate, nothing);
      table_.descend<Isa>({first + 1, end}, rate * factor, nothing);
      const float loss = shrinkage * parts_.penalties[part];
      if (loss == 0) continue;
      float* const values = table_.parameters()[first];
      const std::size_t count = (end - first) * width_;
      const float length = std::sqrt(simd::dot<Isa>(values, values, count));
      simd::multiply<Isa>(values, length > loss ? 1 - loss / length : 0, count);
    }
  }

 private:
  RowRange range(std::size_t part) const {
    return {static_cast<std::size_t>(parts_.offsets[part]),
            static_cast<std::size_t>(parts_.offsets[part + 1])};
  }

  /// A cheap hash serves here, and runs in vectors.
  DBL_KERNEL float mask(std::size_t entry) const {
    std::uint32_t bits = static_cast<std::uint32_t>(entry + seed_) * 0x9E3779B1U;
    bits = (bits ^ bits >> 15) * 0x85EBCA6BU;
    return bits >= dropped_ ? kept_scale_ : 0;
  }

  template <class Use>
  DBL_KERNEL void for_each_entry(Span<const std::int64_t> examples, const Use& use) const {
    for (std::size_t slot = 0, entry = 0; slot < examples.size(); ++slot) {
      const SparseRow row = features_.sparse(examples[slot]);
      for (std::size_t i = 0; i < row.size(); ++i) {
        const float factor = dropped_ > 0 ? mask(entry++) : 1;
        if (factor > 0)
          use(slot, static_cast<std::size_t>(row.columns[i]),
              factor * static_cast<float>(row.values[i]));
      }
    }
  }

  Features features_;
  FeatureParts parts_;
  std::size_t width_;
  Table table_;
  simd::Buffer<float> curves_;
  simd::Buffer<float> adopted_;
  const float* map_ = nullptr;
  simd::Buffer<float> dense_;
  simd::Buffer<float> product_;
  std::uint64_t seed_ = 0;
  std::uint32_t dropped_ = 0;
  float kept_scale_ = 1;
};

}  // namespace detail
}  // namespace dbl
