#include <optional>
#include <type_traits>

#include "common.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/whitened.hpp"

namespace dbl::bindings {
namespace {

SearcherPointer mahalanobis(const py::object& rows, const Array<double>& factor,
                            const std::optional<Array<double>>& precision,
                            const Array<double>& mismatch, bool tree, std::size_t threads) {
  const std::size_t columns = view(factor).rows;
  const DenseRows<double> form = precision ? view(*precision) : DenseRows<double>();
  require(!precision || (form.rows == columns && form.columns == columns),
          "the precision has the wrong shape");
  require(vector_view(mismatch).size() == columns && view(factor).columns > 0,
          "the factor has the wrong shape");
  const Mahalanobis metric(view(factor), form, vector_view(mismatch));
  const py::object owner = py::make_tuple(rows, factor, precision);
  const ReadRows read{columns};
  return read(rows, [&](const auto& points) {
    using Points = std::decay_t<decltype(points)>;
    using Tree = CoverTree<Minkowski, DenseRows<double>>;
    if (tree) return make_searcher<Whitened<Tree, Points>>(owner, read, metric, points, threads);
    return make_searcher<Whitened<DenseScan<double>, Points>>(owner, read, metric, points, threads);
  });
}

}  // namespace

void bind_mahalanobis(py::module_& module) { module.def("mahalanobis", &mahalanobis); }

}  // namespace dbl::bindings
