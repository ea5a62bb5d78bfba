#include <pybind11/native_enum.h>

#include <type_traits>

#include "common.hpp"
#include "dbl/projection/random_projection.hpp"

namespace dbl::bindings {
namespace {

template <class T, class Rows>
py::array projected(const RandomProjection& projection, const Rows& rows, std::size_t components,
                    std::size_t threads) {
  return filled<T>({rows.size(), components}, threads, [&](T* out, const Execution& execution) {
    projection.apply(rows, out, execution);
  });
}

/// Dense rows keep their precision. For sparse rows `single` asks for float32.
py::array project(const py::object& rows, std::size_t columns, std::size_t components,
                  ProjectionKind kind, std::uint64_t seed, bool single, std::size_t threads) {
  const RandomProjection projection(kind, seed, columns, components);
  const auto apply = [&](const auto& view) {
    if constexpr (std::is_same_v<decltype(view), const SparseRows&>) {
      return single ? projected<float>(projection, view, components, threads)
                    : projected<double>(projection, view, components, threads);
    } else {
      return projected<std::decay_t<decltype(*view.values)>>(projection, view, components, threads);
    }
  };
  return std::visit(apply, rows_view(rows, columns));
}

}  // namespace

void bind_projection(py::module_& module) {
  py::native_enum<ProjectionKind>(module, "ProjectionKind", "enum.Enum")
      .value("gaussian", ProjectionKind::gaussian)
      .value("sign", ProjectionKind::sign)
      .value("hadamard", ProjectionKind::hadamard)
      .finalize();
  module.def("project", &project);
}

}  // namespace dbl::bindings
