// Records and points from Python, and the predictions of either kind of model.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "common.hpp"
#include "dbl/model/details.hpp"
#include "dbl/record.hpp"

namespace dbl::bindings {

/// The last copy of the result must be destroyed with the GIL.
template <class T, class... Others>
Record::Array shared_array(const py::object& array) {
  if constexpr (sizeof...(Others) > 0) {
    if (!py::isinstance<py::array_t<T>>(array)) return shared_array<Others...>(array);
  }
  require(py::isinstance<py::array_t<T>>(array), "an array has the wrong type");
  const auto owner = std::make_shared<Array<T>>(array);
  return {owner, owner->data(), {owner->shape(), owner->shape() + owner->ndim()}};
}

/// Lists are left out. They hold a user's names, which the core does not need.
inline Record to_record(const py::dict& fields) {
  Record record;
  for (const auto& [key, item] : fields) {
    if (py::isinstance<py::list>(item)) continue;
    Record::Value& value = record.fields[key.cast<std::string>()];
    if (py::isinstance<py::dict>(item)) {
      value = std::make_shared<const Record>(to_record(item.cast<py::dict>()));
    } else if (py::isinstance<py::array>(item)) {
      value = shared_array<float, double, std::int64_t, std::uint32_t>(item.cast<py::object>());
    } else if (!item.is_none()) {
      using Scalar = std::variant<bool, std::int64_t, double, std::string>;
      std::visit([&](const auto& scalar) { value = scalar; }, item.cast<Scalar>());
    }
  }
  return record;
}

/// Views a pair: words and a number of columns, offsets and steps, or offsets and symbols.
inline AnyPoints pair_view(const py::object& first, const py::object& second) {
  if (py::isinstance<py::int_>(second)) {
    const BitRows bits{view(exactly<std::uint32_t>(first)), second.cast<std::size_t>()};
    require(bits.words.columns == detail::divide_up(bits.columns, 32),
            "the words do not fit the columns");
    return bits;
  }
  const auto offsets = vector_view(exactly<std::int64_t>(first));
  require(!offsets.empty() && static_cast<std::size_t>(offsets.end()[-1]) == extent(second, 0),
          "the offsets do not fit the entries");
  if (py::isinstance<Array<double>>(second))
    return SeriesSet{offsets.data(), view(exactly<double>(second)), offsets.size() - 1};
  return Strings{offsets.data(), vector_view(exactly<std::uint32_t>(second)).data(),
                 offsets.size() - 1};
}

/// Views what Metric._encode returns: an array, a tuple of CSR arrays, a pair, the four arrays of
/// cells, or a sequence of objects. Nothing is converted, so the view can be kept.
inline AnyPoints points_view(const py::object& points) {
  if (py::isinstance<Array<float>>(points)) return view(exactly<float>(points));
  if (py::isinstance<Array<double>>(points)) return view(exactly<double>(points));
  if (py::isinstance<py::array>(points)) return vector_view(exactly<std::int64_t>(points));
  // The length may come from a method that is written in Python.
  const py::ssize_t count = call_python([&] { return PyObject_Length(points.ptr()); });
  if (count < 0) throw py::error_already_set();
  if (!py::isinstance<py::tuple>(points))
    return Objects{points.ptr(), static_cast<std::size_t>(count)};
  const auto parts = points.cast<py::tuple>();
  if (count == 4) {
    const DenseRows<double> values = view(exactly<double>(parts[0]));
    const auto kinds = view(exactly<std::uint8_t>(parts[1]));
    require(kinds.rows == values.rows && kinds.columns == values.columns, "a cell has no kind");
    return Cells{values, reinterpret_cast<const CellKind*>(kinds.values),
                 std::get<Strings>(pair_view(parts[2], parts[3]))};
  }
  return count == 3 ? AnyPoints(view(exact_csr(parts))) : pair_view(parts[0], parts[1]);
}

/// Returns an array that owns the vector's memory.
template <class T>
Array<T> adopted(std::vector<T>& values) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(),
                          [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  const std::vector<T>& kept = *owned.release();
  return Array<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), owner);
}

template <class AnyModel>
Array<std::int64_t> classify(const AnyModel& model, const py::object& encoded,
                             std::size_t threads) {
  const AnyPoints points = points_view(encoded);
  return filled<std::int64_t>({size_of(points)}, threads,
                              [&](std::int64_t* out, const Execution& execution) {
                                model.classify(points, out, execution);
                              });
}

template <class AnyModel>
Array<double> values(const AnyModel& model, const py::object& encoded, std::size_t threads) {
  const AnyPoints points = points_view(encoded);
  return filled<double>(
      {size_of(points), model.outputs()}, threads,
      [&](double* out, const Execution& execution) { model.values(points, out, execution); });
}

/// Returns the values, and then the arrays of Details in their order. No misses give no scales.
template <class AnyModel>
py::tuple details(const AnyModel& model, const py::object& encoded, const Array<double>& misses,
                  double spread_gain, std::size_t k, std::size_t image_width, std::size_t threads) {
  const AnyPoints points = points_view(encoded);
  const std::size_t rows = size_of(points);
  Array<double> scales(static_cast<py::ssize_t>(rows));
  Array<double> unknown(static_cast<py::ssize_t>(rows));
  Array<std::int64_t> representatives({rows, k});
  Array<double> distances({rows, k});
  Array<double> shares({rows, k});
  Array<float> images({rows, image_width});
  const Details wanted{{vector_view(misses), spread_gain},
                       misses.size() > 0 ? scales.mutable_data() : nullptr,
                       k,
                       representatives.mutable_data(),
                       distances.mutable_data(),
                       shares.mutable_data(),
                       unknown.mutable_data(),
                       image_width,
                       image_width > 0 ? images.mutable_data() : nullptr};
  const auto values = filled<double>({rows, model.outputs()}, threads,
                                     [&](double* out, const Execution& execution) {
                                       model.values(points, out, execution, wanted);
                                     });
  return py::make_tuple(values, misses.size() > 0 ? py::object(scales) : py::none(),
                        representatives, distances, shares, unknown, images);
}

}  // namespace dbl::bindings
