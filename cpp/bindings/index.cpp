// AnyIndex and Model. They share this file so that the metric table is compiled only once.
#include <memory>
#include <string>
#include <type_traits>

#include "callback.hpp"
#include "dbl/io/version_1.hpp"
#include "dbl/model/model.hpp"

namespace dbl::bindings {
namespace {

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
Record to_record(const py::dict& fields) {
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

/// The record must name its arrays, as a file's header does, and not hold them.
py::dict to_dict(const Record& record) {
  const auto convert = [](const auto& value) -> py::object {
    if constexpr (std::is_same_v<decltype(value), const Record::Child&>)
      return to_dict(*value);
    else
      return py::cast(value);
  };
  py::dict fields;
  for (const auto& [key, value] : record.fields) fields[py::str(key)] = std::visit(convert, value);
  return fields;
}

/// Views a pair: words and a number of columns, offsets and steps, or offsets and symbols.
AnyPoints pair_view(const py::object& first, const py::object& second) {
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

/// Views what Metric._encode returns: an array, a tuple of CSR arrays, a pair, or a sequence of
/// objects. Nothing is converted, so the view can be kept.
AnyPoints points_view(const py::object& points) {
  if (py::isinstance<Array<float>>(points)) return view(exactly<float>(points));
  if (py::isinstance<Array<double>>(points)) return view(exactly<double>(points));
  if (py::isinstance<py::array>(points)) return vector_view(exactly<std::int64_t>(points));
  // The length may come from a method that is written in Python.
  const py::ssize_t count = call_python([&] { return PyObject_Length(points.ptr()); });
  if (count < 0) throw py::error_already_set();
  if (!py::isinstance<py::tuple>(points))
    return Objects{points.ptr(), static_cast<std::size_t>(count)};
  const auto parts = points.cast<py::tuple>();
  return count == 3 ? AnyPoints(view(exact_csr(parts))) : pair_view(parts[0], parts[1]);
}

AnyIndex make_index(const py::dict& metric, const py::object& encoded, std::size_t columns,
                    const std::string& algorithm, std::size_t threads) {
  const AnyPoints points = points_view(encoded);
  Searchers searchers;
  if (metric.contains("function")) {
    const Callback callback(metric["function"], metric["is_metric"].cast<bool>());
    searchers = scan_and_tree<Scan, std::variant<Objects>>(callback);
    searchers.can_be_infinite = searchers.is_callback = true;
  } else {
    searchers = searchers_for(to_record(metric), points, columns);
  }
  searchers.check(points);
  return released(threads, [&](const Execution& execution) {
    return AnyIndex(searchers, points, columns, algorithm, execution);
  });
}

/// Returns distances, indices and the number of exact distances computed.
py::tuple search(const AnyIndex& index, const py::object& encoded, std::size_t k,
                 std::size_t threads) {
  const AnyPoints queries = points_view(encoded);
  Array<double> distances({size_of(queries), k});
  Array<std::int64_t> indices({size_of(queries), k});
  double* const distances_out = distances.mutable_data();
  std::int64_t* const indices_out = indices.mutable_data();
  const std::size_t evaluations = released(threads, [&](const Execution& execution) {
    return index.search(queries, k, distances_out, indices_out, execution);
  });
  return py::make_tuple(distances, indices, evaluations);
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

/// Returns offsets, indices and distances, or None if there are more than `limit` neighbours.
py::object search_within(const AnyIndex& index, const py::object& encoded, double radius,
                         std::size_t limit, bool leaves_self_out, std::size_t threads) try {
  const AnyPoints queries = points_view(encoded);
  NeighborLists lists = released(threads, [&](const Execution& execution) {
    return index.search_within(queries, radius, execution, {limit, leaves_self_out});
  });
  return py::make_tuple(adopted(lists.offsets), adopted(lists.indices), adopted(lists.distances));
} catch (const TooManyNeighbors&) {
  return py::none();
}

Array<std::int64_t> classify(const Model& model, const py::object& encoded, std::size_t threads) {
  const AnyPoints points = points_view(encoded);
  return filled<std::int64_t>({size_of(points)}, threads,
                              [&](std::int64_t* out, const Execution& execution) {
                                model.classify(points, out, execution);
                              });
}

Array<double> values(const Model& model, const py::object& encoded, std::size_t threads) {
  const AnyPoints points = points_view(encoded);
  return filled<double>(
      {size_of(points), model.outputs()}, threads,
      [&](double* out, const Execution& execution) { model.values(points, out, execution); });
}

}  // namespace

void bind_index(py::module_& module) {
  py::class_<AnyIndex>(module, "Index")
      .def(py::init(&make_index), py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("search", &search)
      .def("search_within", &search_within)
      .def("settle", &AnyIndex::settle);
  py::class_<Model>(module, "Model")
      .def(py::init([](const py::dict& record, const AnyIndex& index) {
             return Model(to_record(record), index);
           }),
           py::keep_alive<1, 3>())
      .def("classify", &classify)
      .def("values", &values);
  module.def("check_metric",
             [](const py::dict& metric) { searchers_for(to_record(metric), {}, 0); });
  module.def("check_parliament", [](const py::dict& model) { Parliament{to_record(model)}; });
  module.def("upgrade_predictor",
             [](const py::dict& old) { return to_dict(upgrade_predictor(to_record(old))); });
}

}  // namespace dbl::bindings
