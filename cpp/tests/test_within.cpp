// What search_within() promises on any searcher. check_exact() compares each with its oracle.
#include "dbl/metrics/minkowski.hpp"
#include "dbl/search/scan.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

using Rows = DenseRows<double>;
using LineIndex = Index<Scan<Minkowski, Rows>>;

Rows on_a_line(const std::vector<double>& values) { return {values.data(), values.size(), 1}; }

TEST_CASE("each query lists its points by distance and then by index, copies included") {
  const std::vector<double> points{3, 1, 3, 2, 1, 9};
  const std::vector<double> queries{2, 6, 9};
  const LineIndex index(Minkowski(1, 1), on_a_line(points));
  CHECK(are_equal(index.search_within(on_a_line(queries), 1),
                  {{0, 5, 5, 6}, {3, 0, 1, 2, 4, 5}, {0, 1, 1, 1, 1, 0}}));
  CHECK(are_equal(index.search_within(on_a_line(queries), 0), {{0, 1, 1, 2}, {3, 5}, {0, 0}}));
  CHECK(are_equal(index.search_within(Rows{nullptr, 0, 1}, 1), {{0}, {}, {}}));
}

TEST_CASE("only an infinite radius lists the points that are infinitely far") {
  const std::vector<double> points{-1e308, 1e308, -1e308};
  const Rows query{&points[1], 1, 1};
  const LineIndex index(Minkowski(1, 1), on_a_line(points));
  CHECK(are_equal(index.search_within(query, largest_finite), {{0, 1}, {1}, {0}}));
  CHECK(are_equal(index.search_within(query, infinity),
                  {{0, 3}, {1, 0, 2}, {0, infinity, infinity}}));
}

TEST_CASE("a point can be left out of its own list, and the lists can be limited") {
  const std::vector<double> points{7, 7, 8};
  const LineIndex index(Minkowski(1, 1), on_a_line(points));
  CHECK(are_equal(index.search_within(on_a_line(points), 0, {}, {5, true}),
                  {{0, 1, 2, 2}, {1, 0}, {0, 0}}));
  CHECK_THROWS_AS(index.search_within(on_a_line(points), 0, {}, {4, false}), TooManyNeighbors);
}

TEST_CASE("a negative or undefined radius is refused") {
  const std::vector<double> points{0};
  const LineIndex index(Minkowski(1, 1), on_a_line(points));
  for (const double radius : {-1.0, std::nan("")})
    CHECK_THROWS_AS(index.search_within(on_a_line(points), radius), std::invalid_argument);
}

}  // namespace
}  // namespace dbl::tests
