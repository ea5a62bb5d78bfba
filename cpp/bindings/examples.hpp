// The examples that both trainers learn from, as views.
#pragma once

#include <optional>

#include "common.hpp"
#include "dbl/learn/features.hpp"
#include "dbl/learn/label_head.hpp"

namespace dbl::bindings {

/// Rows, their positions, the number of columns, and the columns' centres, scales and limits.
using FeatureArrays = std::tuple<py::object, Array<std::int64_t>, std::size_t, Array<double>,
                                 Array<double>, std::optional<Array<float>>>;

inline Features features_view(const FeatureArrays& arrays) {
  const auto& [rows, positions, columns, centres, scales, limits] = arrays;
  const Features features{rows_view(rows, columns),
                          vector_view(positions),
                          columns,
                          vector_view(centres),
                          vector_view(scales),
                          limits ? view(*limits) : DenseRows<float>()};
  require(!limits || (features.limits.rows == 2 && features.limits.columns == columns),
          "the limits do not fit the rows");
  require(features.is_sparse() ? std::holds_alternative<SparseRows>(features.rows)
                               : extent(centres, 0) == columns && extent(scales, 0) == columns,
          "the scaling does not fit the rows");
  return features;
}

inline Truth truth_view(Objective objective, const py::object& truth, std::size_t outputs) {
  if (objective != Objective::cross_entropy)
    return {objective, outputs, {}, exactly<float>(truth).data()};
  return {objective, outputs, std::get<SparseRows>(rows_view(truth, outputs)), nullptr};
}

}  // namespace dbl::bindings
