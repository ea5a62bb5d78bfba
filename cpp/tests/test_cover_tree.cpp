#include <atomic>
#include <numeric>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/search/cover_tree.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

using detail::CoverLayout;
using detail::CoverNode;
using Tree = Index<CoverTree<Minkowski, DenseRows<double>>>;

class Inspector {
 public:
  Inspector(const CoverLayout& layout, const DenseRows<double>& points)
      : layout_(layout), points_(points), metric_(2, points.columns), query_(metric_) {}

  /// Checks every node, children before parents, and returns the points under the root.
  std::vector<PointId> inspect() {
    under_.resize(layout_.nodes.size());
    for (std::size_t i = layout_.nodes.size(); i-- > 0;) {
      const CoverNode& node = layout_.nodes[i];
      under_[i] = node.is_leaf ? inspect_leaf(node) : inspect_children(node);
      double radius = 0;
      for (const PointId id : under_[i]) radius = std::max(radius, distance(center(node), id));
      REQUIRE(radius == node.radius);
    }
    return under_[0];
  }

 private:
  PointId center(const CoverNode& node) const { return layout_.ids[node.center]; }

  double distance(PointId a, PointId b) {
    query_.prepare(points_[a]);
    return query_.distance(points_[b], infinity);
  }

  std::vector<PointId> inspect_leaf(const CoverNode& leaf) {
    std::vector<PointId> ids{center(leaf)};
    for (std::size_t i = leaf.first; i < leaf.first + leaf.count; ++i) {
      REQUIRE(layout_.center_distances[i] == distance(center(leaf), layout_.ids[i]));
      ids.push_back(layout_.ids[i]);
    }
    return ids;
  }

  std::vector<PointId> inspect_children(const CoverNode& node) {
    const double cover = node.radius / CoverLayout::base;
    REQUIRE(layout_.nodes[node.first].center == node.center);
    std::vector<PointId> ids;
    for (std::size_t i = node.first; i < node.first + node.count; ++i) {
      const CoverNode& child = layout_.nodes[i];
      REQUIRE(child.parent_distance == distance(center(node), center(child)));
      REQUIRE((child.radius <= cover || node.count == CoverLayout::max_children));
      for (std::size_t j = node.first; j < node.first + node.count; ++j) {
        const PointId sibling = center(layout_.nodes[j]);
        REQUIRE((i == j || distance(center(child), sibling) > cover));
        const auto is_nearest = [&](PointId id) {
          return distance(center(child), id) <= distance(sibling, id);
        };
        REQUIRE(std::all_of(under_[i].begin(), under_[i].end(), is_nearest));
      }
      ids.insert(ids.end(), under_[i].begin(), under_[i].end());
    }
    return ids;
  }

  const CoverLayout& layout_;
  DenseRows<double> points_;
  Minkowski metric_;
  Minkowski::Query query_;
  std::vector<std::vector<PointId>> under_;
};

void check_invariants(const Matrix<double>& points) {
  const Minkowski metric(2, points.columns);
  const Tree tree(metric, points.view(), {3, {}});
  const CoverLayout& layout = tree.searcher().layout();
  std::vector<PointId> ids = Inspector(layout, points.view()).inspect();
  std::sort(ids.begin(), ids.end());
  CHECK(ids == detail::Duplicates(points.view(), {}).firsts());
  CHECK(layout.ids == Tree(metric, points.view(), {1, {}}).searcher().layout().ids);
}

TEST_CASE("the tree keeps its invariants, and is the same on any number of threads") {
  Random random;
  for (const auto& [rows, columns] : {std::pair(1, 1), {40, 2}, {6000, 2}, {3000, 30}}) {
    check_invariants({std::size_t(rows), std::size_t(columns), [&] { return random.unit(); }});
    check_invariants({std::size_t(rows), std::size_t(columns), [&] { return random.below(30); }});
  }
  int exponent = 0;
  check_invariants({1000, 1, [&] { return std::ldexp(1.0, exponent--); }});
}

/// A metric written against the contract alone: the distance is 1 between any two points.
struct Discrete {
  static bool has_triangle_inequality() { return true; }
  static double rounding() { return 0; }

  struct Query {
    explicit Query(const Discrete& metric) : calls(metric.calls) {}
    void prepare(int point) { query = point; }
    double distance(int point, double /*bound*/) const {
      ++*calls;
      return point == query ? 0 : 1;
    }

    std::atomic<std::size_t>* calls;
    int query = 0;
  };

  std::atomic<std::size_t>* calls;
};

TEST_CASE("equidistant points do not make the build quadratic") {
  std::vector<int> points(5000);
  std::iota(points.begin(), points.end(), 0);
  std::atomic<std::size_t> calls{0};
  const Index<CoverTree<Discrete, std::vector<int>>> tree(Discrete{&calls}, points);
  CHECK(calls < 300 * points.size());
  check_exact(tree, std::vector<int>{77},
              [](std::size_t /*i*/, std::size_t j) { return j == 77 ? 0.0 : 1.0; });
}

TEST_CASE("the tree prunes data of low dimension") {
  Random random;
  const Matrix<double> points(20000, 2, [&] { return random.unit(); });
  const Matrix<double> queries(100, 2, [&] { return random.unit(); });
  std::vector<double> distances(100);
  std::vector<std::int64_t> indices(100);
  const Tree tree(Minkowski(2, 2), points.view());
  CHECK(tree.search(queries.view(), 1, distances.data(), indices.data()) < 15000);
  CHECK_THROWS_AS(Tree(Minkowski(0.5, 2), points.view()), std::invalid_argument);
}

}  // namespace
}  // namespace dbl::tests
