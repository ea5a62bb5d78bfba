#include <optional>

#include "common.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/graph_table.hpp"

namespace dbl::bindings {
namespace {

struct ReadNodes {
  template <class Use>
  auto operator()(const py::object& nodes, const Use& use) const {
    return use(vector_view(nodes.cast<Array<NodeId>>()));
  }
};

/// `backward` is absent for an undirected graph.
template <class Structure, class... Options>
SearcherPointer over_graph(const Array<NodeId>& nodes, const Csr& forward,
                           const std::optional<Csr>& backward, std::size_t threads,
                           Options... options) {
  const ShortestPath metric =
      backward ? ShortestPath(view(forward), view(*backward)) : ShortestPath(view(forward));
  const py::object owner = py::make_tuple(nodes, forward, backward);
  return make_searcher<Structure>(owner, ReadNodes(), metric, vector_view(nodes), threads,
                                  options...);
}

}  // namespace

void bind_graphs(py::module_& module) {
  module.def("graph_scan", &over_graph<GraphScan>);
  py::register_exception<OutOfTime>(module, "OutOfTime");
  module.def("graph_table", &over_graph<GraphTable, std::size_t, double>);
  module.def("graph_tree", &over_graph<CoverTree<ShortestPath, Nodes>>);
}

}  // namespace dbl::bindings
