// AnyIndex and Model. They share this file so that the metric table is compiled only once.
#include <memory>
#include <string>
#include <type_traits>

#include "callback.hpp"
#include "dbl/io/version_1.hpp"
#include "dbl/model/model.hpp"
#include "records.hpp"

namespace dbl::bindings {
namespace {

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
      .def("classify", &classify<Model>)
      .def("values", &values<Model>)
      .def("outputs", &Model::outputs)
      .def("details", &details<Model>);
  module.def("check_metric",
             [](const py::dict& metric) { searchers_for(to_record(metric), {}, 0); });
  module.def("check_parliament", [](const py::dict& model) { Parliament{to_record(model)}; });
  module.def("upgrade_predictor",
             [](const py::dict& old) { return to_dict(upgrade_predictor(to_record(old))); });
}

}  // namespace dbl::bindings
