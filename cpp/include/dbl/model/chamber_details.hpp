// The Details of a tile of rows, gathered while it passes through the chambers of a committee.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "dbl/model/chamber.hpp"
#include "dbl/model/details.hpp"

namespace dbl::detail {

/// As in a ChamberTile, each matrix has a column for each row.
class ChamberDetails {
 public:
  void start(const Details& details, std::size_t chambers, std::size_t width) {
    details_ = details;
    width_ = width;
    seen_ = 0;
    ends_.clear();
    pooled_.assign(width, 0);
    scales_.resize(chambers * width);
    inverses_.assign(details.k * width, 0);
    places_.assign(details.k * width, 0);
  }

  /// Takes the tile as the next chamber left it.
  template <class Isa>
  DBL_KERNEL void add(const ChamberTile& tile, std::size_t size) {
    std::copy_n(tile.scales.data(), width_, &scales_[ends_.size() * width_]);
    for (std::size_t first = 0; first < width_; first += simd::lanes<float, Isa>) {
      if (details_.scales != nullptr) pool<Isa>(tile, size, first);
      if (details_.k > 0) keep_nearest<Isa>(tile, size, first);
    }
    ends_.push_back(seen_ += size);
  }

  void finish(const std::vector<Chamber>& chambers, const DenseRows<float>& images) {
    const double each = 1 / static_cast<double>(chambers.size());
    const std::size_t k = details_.k;
    for (std::size_t row = 0; row < images.size(); ++row) {
      if (details_.scales != nullptr) details_.scales[row] = each * pooled_[row];
      nearest_.clear();
      for (std::size_t slot = 0; slot < k; ++slot) {
        const auto place = static_cast<std::size_t>(places_[slot * width_ + row]);
        std::size_t chamber = 0;
        for (const std::size_t end : ends_) chamber += end <= place ? 1 : 0;
        const double square = inverses_[slot * width_ + row] * inverses_[slot * width_ + row];
        const std::size_t inside = place - (ends_[chamber] - chambers[chamber].shape().size);
        const float* const point = &images[row][chamber * chambers[chamber].shape().rank];
        nearest_.emplace_back(chambers[chamber].distance(inside, point), place,
                              each * square * square * scales_[chamber * width_ + row]);
      }
      std::sort(nearest_.begin(), nearest_.end());
      for (std::size_t slot = 0, at = row * k; slot < k; ++slot, ++at) {
        std::tie(details_.distances[at], details_.representatives[at], details_.shares[at]) =
            nearest_[slot];
      }
    }
  }

 private:
  template <class Isa>
  DBL_KERNEL void pool(const ChamberTile& tile, std::size_t size, std::size_t first) {
    using Floats = simd::Aligned<Isa>;
    simd::Vector<float, Isa> sum{};
    for (std::size_t j = 0; j < size; ++j) {
      sum += static_cast<float>(details_.scale.misses[seen_ + j]) *
             Floats::at(&tile.weights[j * width_ + first]);
    }
    Floats::at(&pooled_[first]) += sum * Floats::at(&tile.scales[first]);
  }

  /// An insertion sort in every lane at once.
  template <class Isa>
  DBL_KERNEL void keep_nearest(const ChamberTile& tile, std::size_t size, std::size_t first) {
    using Floats = simd::Aligned<Isa>;
    using Vector = simd::Vector<float, Isa>;
    float* const inverses = &inverses_[first];
    float* const places = &places_[first];
    const std::size_t width = width_;
    const std::size_t end = details_.k * width;
    for (std::size_t j = 0; j < size; ++j) {
      Vector inverse = Floats::at(&tile.inverses[j * width + first]);
      Vector place = Vector{} + static_cast<float>(seen_ + j);
      for (std::size_t at = 0; at < end; at += width) {
        const Vector kept = Floats::at(inverses + at);
        const Vector kept_place = Floats::at(places + at);
        Floats::at(inverses + at) = inverse > kept ? inverse : kept;
        Floats::at(places + at) = inverse > kept ? place : kept_place;
        place = inverse > kept ? kept_place : place;
        inverse = inverse > kept ? kept : inverse;
      }
    }
  }

  Details details_;
  std::size_t width_ = 0;
  std::size_t seen_ = 0;           // the representatives of the chambers so far
  std::vector<std::size_t> ends_;  // that number after each chamber
  simd::Buffer<float> pooled_, scales_;
  simd::Buffer<float> inverses_, places_;  // 1 / (1 + d^2) and the number of the nearest so far
  std::vector<std::tuple<double, std::int64_t, double>> nearest_;
};

}  // namespace dbl::detail
