// Distances that the caller has already computed.
#pragma once

#include <cstdint>

#include "dbl/points.hpp"

namespace dbl {

/// A query is a row of distances, and a point is the number of its column in that row.
class Precomputed {
 public:
  static bool has_triangle_inequality() { return false; }
  static double rounding() { return 0; }

  /// One row of distances, in either precision.
  class Query {
   public:
    explicit Query(const Precomputed& /*metric*/) {}

    void prepare(Span<const float> distances) {
      narrow_ = distances.data();
      wide_ = nullptr;
    }
    void prepare(Span<const double> distances) { wide_ = distances.data(); }

    double distance(std::int64_t column, double /*bound*/) const {
      return wide_ != nullptr ? wide_[column] : narrow_[column];
    }

   private:
    const float* narrow_ = nullptr;
    const double* wide_ = nullptr;
  };
};

}  // namespace dbl
