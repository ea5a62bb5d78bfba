#include <type_traits>

#include "common.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/kd_tree.hpp"
#include "dbl/search/sparse_scan.hpp"

namespace dbl::bindings {
namespace {

template <class T>
SearcherPointer over(const DenseRows<T>& points, const py::object& owner, double p,
                     std::size_t columns, bool tree, std::size_t threads) {
  const Minkowski metric(p, columns);
  const ReadRows read{columns};
  if (tree)
    return make_searcher<CoverTree<Minkowski, DenseRows<T>>>(owner, read, metric, points, threads);
  return make_searcher<DenseScan<T>>(owner, read, metric, points, threads);
}

SearcherPointer over(const SparseRows& points, const py::object& owner, double p,
                     std::size_t columns, bool tree, std::size_t threads) {
  const SparseMinkowski metric(p, columns);
  const ReadRows read{columns};
  if (tree)
    return make_searcher<CoverTree<SparseMinkowski, SparseRows>>(owner, read, metric, points,
                                                                 threads);
  return make_searcher<SparseScan>(owner, read, metric, points, threads);
}

}  // namespace

void bind_minkowski(py::module_& module) {
  module.def("kd_tree", [](const py::object& rows, std::size_t columns, double p,
                           std::size_t threads) {
    return ReadDense{columns}(rows, [&](const auto& points) {
      using Tree = KdTree<std::decay_t<decltype(*points.values)>>;
      return make_searcher<Tree>(rows, ReadRows{columns}, Minkowski(p, columns), points, threads);
    });
  });
  module.def("minkowski", [](const py::object& rows, std::size_t columns, double p, bool tree,
                             std::size_t threads) {
    return ReadRows{columns}(
        rows, [&](const auto& points) { return over(points, rows, p, columns, tree, threads); });
  });
}

}  // namespace dbl::bindings
