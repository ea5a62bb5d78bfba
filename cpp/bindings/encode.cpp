// Cells, keys and the encoder.
#include <pybind11/native_enum.h>

#include "dbl/encode/encoder.hpp"
#include "records.hpp"

namespace dbl::bindings {
namespace {

/// Returns the kind and the number of what each string stands for.
py::tuple read_cells(const py::object& encoded) {
  const auto texts = std::get<Strings>(points_view(encoded));
  Array<std::uint8_t> kinds(static_cast<py::ssize_t>(texts.size()));
  std::uint8_t* const kinds_out = kinds.mutable_data();
  const auto numbers =
      filled<double>({texts.size()}, 1, [&](double* out, const Execution& execution) {
        parallel_for(execution, texts.size(), 4096, [&](std::size_t i) {
          const Cell cell = read_cell(texts[i]);
          kinds_out[i] = static_cast<std::uint8_t>(cell.kind);
          out[i] = cell.number;
        });
      });
  return py::make_tuple(kinds, numbers);
}

/// Returns offsets and keys: the distinct ones of each cell in a column.
py::tuple find_keys(const py::object& encoded, std::size_t column, Reading reading,
                    const Array<std::uint32_t>& folding_array) {
  const auto points = narrowed<detail::Encodable>(points_view(encoded));
  const DenseRows<std::uint32_t> folding = view(folding_array);
  std::vector<std::int64_t> offsets{0};
  std::vector<double> keys;
  KeyFinder finder;
  released(1, [&](const Execution& execution) {
    const auto find = [&](const auto& rows) {
      parallel_for(execution, rows.size(), 64, [&](std::size_t row) {
        finder.find(reading, detail::cell_at(rows, row, column), folding,
                    [&](double key) { keys.push_back(key); });
        std::sort(keys.begin() + offsets.back(), keys.end());
        keys.erase(std::unique(keys.begin() + offsets.back(), keys.end()), keys.end());
        offsets.push_back(static_cast<std::int64_t>(keys.size()));
      });
    };
    std::visit(find, points);
  });
  return py::make_tuple(adopted(offsets), adopted(keys));
}

py::tuple encode(const py::dict& fields, std::size_t columns, const py::object& encoded) {
  const Record record = to_record(fields);
  const Encoder encoder(record, columns);
  const AnyPoints points = points_view(encoded);
  SparseMatrix features;
  released(1, [&](const Execution& execution) {
    Encoder::Scratch scratch;
    encoder.apply(points, scratch, features, execution);
  });
  return py::make_tuple(adopted(features.offsets), adopted(features.columns),
                        adopted(features.values));
}

}  // namespace

void bind_encode(py::module_& module) {
  py::native_enum<CellKind>(module, "CellKind", "enum.IntEnum")
      .value("gap", CellKind::gap)
      .value("number", CellKind::number)
      .value("time", CellKind::time)
      .value("text", CellKind::text)
      .finalize();
  py::native_enum<Reading>(module, "Reading", "enum.IntEnum")
      .value("number", Reading::number)
      .value("time", Reading::time)
      .value("hour", Reading::hour)
      .value("weekday", Reading::weekday)
      .value("season", Reading::season)
      .value("category", Reading::category)
      .value("exact", Reading::exact)
      .value("ngrams", Reading::ngrams)
      .value("positions", Reading::positions)
      .finalize();
  module.def("read_cells", &read_cells);
  module.def("find_keys", &find_keys);
  module.def("encode", &encode);
}

}  // namespace dbl::bindings
