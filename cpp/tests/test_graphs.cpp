#include <numeric>

#include "dbl/search/cover_tree.hpp"
#include "dbl/search/graph_table.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

/// Bellman and Ford's distances from every node to `target`, added up from the target's end.
std::vector<double> naive_paths(const SparseMatrix& graph, NodeId target) {
  std::vector<double> distances(graph.rows(), infinity);
  distances[target] = 0;
  for (std::vector<double> before; before != distances;) {
    before = distances;
    for (std::size_t node = 0; node < graph.rows(); ++node) {
      for (std::size_t at = graph.begin(node); at < graph.end(node); ++at) {
        distances[node] =
            std::min(distances[node], distances[graph.columns[at]] + graph.values[at]);
      }
    }
  }
  return distances;
}

SparseMatrix random_graph(Random& random, std::size_t nodes, std::size_t edges, double step,
                          bool directed) {
  std::vector<std::vector<std::pair<NodeId, double>>> rows(nodes);
  for (std::size_t edge = 0; edge < edges; ++edge) {
    const std::size_t start = random.below(nodes);
    const std::size_t end = random.below(nodes);
    const double length = step * static_cast<double>(random.below(5));
    rows[start].emplace_back(end, length);
    if (!directed) rows[end].emplace_back(start, length);
  }
  SparseMatrix graph;
  for (const auto& row : rows) {
    for (const auto& [end, length] : row) graph.append(end, length);
    graph.end_row();
  }
  return graph;
}

void check_graph(Random& random, const SparseMatrix& graph, bool directed) {
  const SparseMatrix reversed = detail::transposed(graph, graph.rows());
  const ShortestPath metric =
      directed ? ShortestPath(graph.view(), reversed.view()) : ShortestPath(graph.view());
  std::vector<NodeId> queries(graph.rows());
  std::iota(queries.begin(), queries.end(), 0);
  std::vector<NodeId> points(90);
  std::vector<std::vector<double>> paths;
  for (NodeId& node : points) {
    node = queries[random.below(queries.size())];
    paths.push_back(naive_paths(graph, node));
  }
  const auto oracle = [&](std::size_t i, std::size_t j) { return paths[j][i]; };
  for (const std::size_t k : {1, 2, 7, 90})
    check_exact(Index<GraphTable>(metric, Nodes(points), {}, k), queries, oracle, {1, k});
  check_exact(Index<GraphScan>(metric, Nodes(points)), queries, oracle);
  check_exact(Index<Scan<ShortestPath, Nodes>>(metric, Nodes(points)), queries, oracle);
  if (!directed)
    check_exact(Index<CoverTree<ShortestPath, Nodes>>(metric, Nodes(points)), queries, oracle);
}

TEST_CASE("graph searchers match a naive sort") {
  Random random;
  for (const bool directed : {false, true}) {
    for (const double step : {1.0, 0.1}) {
      for (const std::size_t edges : {0, 90, 200, 500}) {
        check_graph(random, random_graph(random, 150, edges, step, directed), directed);
      }
    }
  }
}

TEST_CASE("a walk stops at the radius, and the table declines one") {
  Random random;
  const SparseMatrix graph = random_graph(random, 500, 1000, 1, false);
  std::vector<NodeId> nodes(500);
  std::iota(nodes.begin(), nodes.end(), 0);
  const Index<GraphScan> index(ShortestPath(graph.view()), Nodes(nodes));
  const NeighborLists close = index.search_within(nodes, 1);
  CHECK(close.evaluations == close.indices.size());
  const Index<GraphTable> table(ShortestPath(graph.view()), Nodes(nodes), {}, 3U);
  CHECK_THROWS_AS(table.search_within(nodes, 1), std::invalid_argument);
}

// Point 1 leads point 0 by one bit at node 2. One edge later they tie, and point 0 must win.
TEST_CASE("the table keeps a label that rounding can bring level") {
  SparseMatrix backward;
  for (const auto& [end, length] : {std::pair(2, std::nextafter(1.0, 2.0)), {2, 1.0}, {3, 10.0}}) {
    backward.append(end, length);
    backward.end_row();
  }
  backward.end_row();
  const SparseMatrix forward = detail::transposed(backward, 4);
  const std::vector<NodeId> points{0, 1};
  const Index<GraphTable> table(ShortestPath(forward.view(), backward.view()), Nodes(points), {},
                                std::size_t{1});
  std::vector<double> distances(2);
  std::vector<std::int64_t> indices(2);
  table.search(std::vector<NodeId>{2, 3}, 1, distances.data(), indices.data());
  CHECK(distances == std::vector<double>{1, 11});
  CHECK(indices == std::vector<std::int64_t>{1, 0});
}

TEST_CASE("the table gives up when its time is over") {
  Random random;
  const SparseMatrix graph = random_graph(random, 2000, 8000, 1, false);
  std::vector<NodeId> points(100);
  std::iota(points.begin(), points.end(), 0);
  CHECK_THROWS_AS(
      Index<GraphTable>(ShortestPath(graph.view()), Nodes(points), {}, std::size_t{10}, 0.0),
      OutOfTime);
}

}  // namespace
}  // namespace dbl::tests
