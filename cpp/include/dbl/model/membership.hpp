// The membership P: how each row is shared among its k nearest representatives.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "dbl/model/sparse_matrix.hpp"
#include "dbl/parallel.hpp"

namespace dbl {

enum class Weights : std::uint8_t {
  uniform,
  /// In proportion to 1 / distance. Representatives at distance zero share everything.
  distance,
  /// In proportion to exp(-sharpness x d^2 / mean d^2), with the mean over the row's innermost
  /// neighbours. So the kernel is as narrow as the parliament is dense.
  softmax,
};

/// How many of a row's neighbours set the softmax's width. The farthest would not do: they may
/// belong to a distant cluster.
constexpr std::size_t innermost(std::size_t count) {
  return std::min(count, std::max<std::size_t>(count / 2, 4));
}

/// A view of the result of a search of the parliament, as rows x k arrays, read as shares.
struct Membership {
  const double* distances = nullptr;
  const std::int64_t* representatives = nullptr;
  std::size_t rows = 0;
  std::size_t k = 0;
  Weights weights = Weights::uniform;
  double sharpness = 0;

  Membership slice(std::size_t first, std::size_t count) const {
    return {distances + first * k, representatives + first * k, count, k, weights, sharpness};
  }

  std::size_t representative(std::size_t row, std::size_t rank) const {
    return static_cast<std::size_t>(representatives[row * k + rank]);
  }

  double distance(std::size_t row, std::size_t rank) const { return distances[row * k + rank]; }

  /// The number of the row's neighbours at a finite distance.
  std::size_t reached(std::size_t row) const {
    std::size_t count = k;
    while (count > 0 && distance(row, count - 1) == infinity) --count;
    return count;
  }

  /// The squared distance, in units of the last of the innermost, since squares overflow.
  double relative_square(std::size_t row, std::size_t rank, std::size_t count) const {
    const double unit = distance(row, innermost(count) - 1);
    const double ratio =
        distance(row, rank) == unit ? 1 : std::min(distance(row, rank) / unit, 1e6);
    return ratio * ratio;
  }

  /// Writes the row's positive shares, nearest first, and returns their number. They add up to 1,
  /// unless the row reaches no representative and there are none.
  std::size_t shares(std::size_t row, double* out) const {
    const std::size_t most = reached(row);
    if (weights == Weights::softmax) {
      weigh_by_softmax(row, most, out);
    } else {
      // Relative to the nearest, since 1 / distance overflows.
      for (std::size_t rank = 0; rank < most; ++rank) {
        const bool is_full = weights == Weights::uniform || distance(row, rank) == distance(row, 0);
        out[rank] = is_full ? 1 : distance(row, 0) / distance(row, rank);
      }
    }
    double total = 0;
    std::size_t count = 0;
    for (; count < most && out[count] >= epsilon * epsilon; ++count) total += out[count];
    for (std::size_t rank = 0; rank < count; ++rank) out[rank] /= total;
    return count;
  }

  /// P itself, with the nearest representative first in each row.
  SparseMatrix matrix(const Execution& execution) const {
    SparseMatrix result;
    std::vector<double> row_shares(k);
    parallel_for(execution.serial(), rows, 4096, [&](std::size_t row) {
      const std::size_t count = shares(row, row_shares.data());
      for (std::size_t rank = 0; rank < count; ++rank)
        result.append(representatives[row * k + rank], row_shares[rank]);
      result.end_row();
    });
    return result;
  }

 private:
  void weigh_by_softmax(std::size_t row, std::size_t count, double* out) const {
    for (std::size_t rank = 0; rank < count; ++rank) out[rank] = relative_square(row, rank, count);
    const std::size_t inner = innermost(count);
    const double total = std::accumulate(out, out + inner, 0.0);
    for (std::size_t rank = count; rank-- > 0;)
      out[rank] = std::exp(sharpness * static_cast<double>(inner) / total * (out[0] - out[rank]));
  }
};

}  // namespace dbl
