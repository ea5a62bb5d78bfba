// What the binding files share: arrays as views, and interruptible calls.
//
// Python has validated all values by now. These files check shapes only.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "dbl/any_points.hpp"
#include "dbl/parallel.hpp"
#include "gil.hpp"

namespace dbl::bindings {

namespace py = pybind11;

void bind_index(py::module_& module);
void bind_model(py::module_& module);
void bind_learn(py::module_& module);
void bind_encode(py::module_& module);
void bind_committee(py::module_& module);
void bind_calibration(py::module_& module);
void bind_packing(py::module_& module);
void bind_projection(py::module_& module);
void bind_hashes(py::module_& module);
void bind_election(py::module_& module);

template <class T>
using Array = py::array_t<T, py::array::c_style>;

/// Offsets, columns and values.
using Csr = std::tuple<Array<std::int64_t>, Array<std::int64_t>, Array<double>>;

using detail::require;

/// Never a converted copy, which a view would outlive.
template <class T>
Array<T> exactly(const py::object& array) {
  require(py::isinstance<Array<T>>(array), "an array has the wrong type or is not in C order");
  return py::reinterpret_borrow<Array<T>>(array);
}

inline Csr exact_csr(const py::tuple& parts) {
  return {exactly<std::int64_t>(parts[0]), exactly<std::int64_t>(parts[1]),
          exactly<double>(parts[2])};
}

inline std::size_t extent(const py::array& array, py::ssize_t axis) {
  return static_cast<std::size_t>(array.shape(axis));
}

template <class T>
Span<const T> vector_view(const Array<T>& array) {
  require(array.ndim() == 1, "expected a 1-D array");
  return {array.data(), extent(array, 0)};
}

template <class T>
DenseRows<T> view(const Array<T>& array) {
  require(array.ndim() == 2, "expected a 2-D array");
  return {array.data(), extent(array, 0), extent(array, 1)};
}

inline SparseRows view(const Csr& matrix) {
  const Span<const std::int64_t> offsets = vector_view(std::get<0>(matrix));
  const Span<const std::int64_t> columns = vector_view(std::get<1>(matrix));
  const Span<const double> values = vector_view(std::get<2>(matrix));
  require(!offsets.empty() && columns.size() == values.size() &&
              static_cast<std::size_t>(offsets[offsets.size() - 1]) <= values.size(),
          "the arrays of a sparse matrix do not fit together");
  return {offsets.data(), columns.data(), values.data(), offsets.size() - 1};
}

/// Views dense rows of either precision, or a tuple of CSR arrays. Nothing is converted, so the
/// view can be kept.
inline AnyRows rows_view(const py::object& rows, std::size_t columns) {
  if (py::isinstance<py::tuple>(rows)) return view(exact_csr(rows));
  require(extent(rows, 1) == columns, "the rows have the wrong number of columns");
  if (py::isinstance<Array<float>>(rows)) return view(exactly<float>(rows));
  return view(exactly<double>(rows));
}

/// Calls work(execution) without the GIL. Ctrl-C cancels it.
template <class Work>
auto released(std::size_t threads, const Work& work) {
  const Execution execution{threads, [] {
                              const WithGil gil;
                              if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                            }};
  const WithoutGil no_gil;
  return work(execution);
}

/// Returns a new array of this shape, which work(values, execution) fills without the GIL.
template <class T, class Work>
Array<T> filled(const std::vector<std::size_t>& shape, std::size_t threads, const Work& work) {
  Array<T> result(shape);
  T* const values = result.mutable_data();
  released(threads, [&](const Execution& execution) { work(values, execution); });
  return result;
}

}  // namespace dbl::bindings
