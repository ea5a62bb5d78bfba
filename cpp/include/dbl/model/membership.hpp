// The membership P: how each row is shared among its k nearest representatives.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dbl/points.hpp"

namespace dbl {

enum class Weights : std::uint8_t {
  uniform,
  /// In proportion to 1 / distance. Representatives at distance zero share everything.
  distance,
};

/// A view of the result of a search of the parliament, as rows x k arrays, read as shares.
struct Membership {
  const double* distances = nullptr;
  const std::int64_t* representatives = nullptr;
  std::size_t rows = 0;
  std::size_t k = 0;
  Weights weights = Weights::uniform;

  std::size_t representative(std::size_t row, std::size_t rank) const {
    return static_cast<std::size_t>(representatives[row * k + rank]);
  }

  double distance(std::size_t row, std::size_t rank) const { return distances[row * k + rank]; }

  /// Writes the row's positive shares, nearest first, and returns their number. They add up to 1,
  /// unless the row reaches no representative and there are none.
  std::size_t shares(std::size_t row, double* out) const {
    const double nearest = distance(row, 0);
    double total = 0;
    std::size_t count = 0;
    for (; count < k && distance(row, count) < infinity; ++count) {
      const double own = distance(row, count);
      // Relative to the nearest, since 1 / distance overflows.
      out[count] = weights == Weights::uniform || own == nearest ? 1 : nearest / own;
      if (out[count] < epsilon * epsilon) break;
      total += out[count];
    }
    for (std::size_t rank = 0; rank < count; ++rank) out[rank] /= total;
    return count;
  }
};

}  // namespace dbl
