#include <doctest/doctest.h>

#include <random>
#include <string>
#include <thread>
#include <vector>

#include "dbl/search/any_index.hpp"

namespace dbl::tests {
namespace {

Record manhattan() {
  Record metric;
  metric.fields = {{"type", std::string("Minkowski")}, {"p", 1.0}};
  return metric;
}

TEST_CASE("threads share an AnyIndex while it plans, and get what a typed index gives") {
  std::mt19937_64 random(0);
  std::vector<double> values(8000);
  for (double& value : values) value = static_cast<double>(random() % 100);
  const DenseRows<double> points{values.data(), 4000, 2};
  const Neighborhoods expected(Index<DenseScan<double>>(Minkowski(1, 2), points), points, {}, {});
  const AnyIndex index(manhattan(), points, 2);
  std::vector<Neighborhoods> found(3, Neighborhoods(0, {}));
  std::vector<std::thread> threads;
  threads.reserve(found.size());
  for (Neighborhoods& near : found)
    threads.emplace_back([&] { near = Neighborhoods(index, points, {}, {1, {}}); });
  for (std::thread& thread : threads) thread.join();
  for (const Neighborhoods& near : found) {
    CHECK(near.representatives == expected.representatives);
    CHECK(near.distances == expected.distances);
  }
}

TEST_CASE("an AnyIndex names what it refuses") {
  const std::vector<double> values{0, 1};
  const DenseRows<double> points{values.data(), 1, 2};
  Record metric = manhattan();
  CHECK_THROWS_WITH(AnyIndex(metric, points, 3), "a row has the wrong number of columns");
  CHECK_THROWS_WITH(AnyIndex(metric, Ids(), 0), "the metric does not take this kind of point");
  metric.fields["p"] = 0.5;
  CHECK_THROWS_WITH(AnyIndex(metric, points, 2, "cover_tree"),
                    "the metric does not offer this algorithm");
  metric.fields["p"] = -1.0;
  CHECK_THROWS_WITH(AnyIndex(metric, points, 2), "p is out of range");
  metric.fields["type"] = std::string("Unheard");
  CHECK_THROWS_WITH(AnyIndex(metric, points, 2), "its type is unknown");
}

}  // namespace
}  // namespace dbl::tests
