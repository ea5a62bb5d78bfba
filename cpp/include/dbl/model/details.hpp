// What a model can tell of each row besides its prediction, in the same pass.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "dbl/model/embedding.hpp"

namespace dbl {

/// How far off a regressor is likely to be at x, in any units: P(x) times the `misses`, plus the
/// `spread_gain` times the deviation of the labels under P(x). A committee has no such gain.
struct LocalScale {
  /// One for each representative, and one for points that reach none.
  Span<const double> misses;
  double spread_gain = 0;
};

/// Where values() writes further results, each with a row for every point. Null ones are skipped.
struct Details {
  LocalScale scale;
  double* scales = nullptr;

  /// The k nearest representatives, nearest first, and their entries of P(x).
  std::size_t k = 0;
  std::int64_t* representatives = nullptr;
  double* distances = nullptr;
  double* shares = nullptr;

  /// Encoder::Scratch says what `unknown` is. Both need a learned map.
  double* unknown = nullptr;
  std::size_t image_width = 0;
  float* images = nullptr;

  /// Returns those of the rows from `row` on.
  Details from(std::size_t row) const {
    const auto moved = [&](auto* start, std::size_t width) {
      return start == nullptr ? start : start + row * width;
    };
    return {scale,
            moved(scales, 1),
            k,
            moved(representatives, k),
            moved(distances, k),
            moved(shares, k),
            moved(unknown, 1),
            image_width,
            moved(images, image_width)};
  }

  void require_fit(std::size_t parliament, std::size_t most_neighbours) const {
    detail::require(
        k <= most_neighbours && (scales == nullptr || scale.misses.size() == parliament + 1),
        "the details do not fit the parliament");
  }

  /// Takes what Embedding::apply() left in its scratch.
  void copy_from(const Embedding::Scratch& scratch, std::size_t rows) const {
    if (unknown != nullptr) {
      std::fill_n(unknown, rows, 0.0);
      std::copy(scratch.encoder.unknown.begin(), scratch.encoder.unknown.end(), unknown);
    }
    if (images == nullptr) return;
    detail::require(scratch.images.size() == rows * image_width, "the images have another width");
    std::copy(scratch.images.begin(), scratch.images.end(), images);
  }
};

}  // namespace dbl
