// The packed arrays of model files and pickles.
#include "dbl/io/packing.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>

#include "common.hpp"

namespace dbl::bindings {
namespace {

using PackingFields =
    std::tuple<std::size_t, std::size_t, std::size_t, std::size_t, bool, bool, int>;

/// Returns the bytes of the array that begins at `start`, and the number of its packed bytes.
py::tuple unpack(const PackingFields& fields, std::string_view packed, std::size_t start) {
  const auto packing = std::apply([](auto... each) { return detail::Packing{each...}; }, fields);
  const std::size_t size = packing.size();
  Array<std::uint8_t> bytes(static_cast<py::ssize_t>(packing.entries() * packing.item_size));
  packing.unpack(packed.substr(std::min(start, packed.size()), size),
                 reinterpret_cast<char*>(bytes.mutable_data()));
  return py::make_tuple(bytes, size);
}

}  // namespace

void bind_packing(py::module_& module) {
  module.attr("most_packed_entries") = detail::most_packed_entries;
  module.def("unpack", &unpack);
}

}  // namespace dbl::bindings
