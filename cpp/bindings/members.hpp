// What the bindings of the model and of its training share.
#pragma once

#include <algorithm>
#include <vector>

#include "common.hpp"
#include "dbl/model/membership.hpp"

namespace dbl::bindings {

/// Distances, representatives, the weighting and its sharpness.
using Members = std::tuple<Array<double>, Array<std::int64_t>, Weights, double>;

inline Membership membership_view(const Members& members) {
  const DenseRows<double> distances = view(std::get<0>(members));
  const DenseRows<std::int64_t> indices = view(std::get<1>(members));
  require(distances.rows == indices.rows && distances.columns == indices.columns &&
              distances.columns > 0,
          "the distances and indices do not fit together");
  return {distances.values,  indices.values,       distances.rows,
          distances.columns, std::get<2>(members), std::get<3>(members)};
}

/// NumPy's own copy would release the GIL, and take it back without the guard of gil.hpp.
template <class T>
Array<T> copied(const std::vector<T>& values) {
  Array<T> result(static_cast<py::ssize_t>(values.size()));
  std::copy(values.begin(), values.end(), result.mutable_data());
  return result;
}

inline Csr copied(const SparseMatrix& matrix) {
  return {copied(matrix.offsets), copied(matrix.columns), copied(matrix.values)};
}

template <class T>
Array<T> uninitialized(std::size_t size) {
  return Array<T>(static_cast<py::ssize_t>(size));
}

}  // namespace dbl::bindings
