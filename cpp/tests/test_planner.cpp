// The choices behind the algorithm "auto", on a simulated clock.
#include <doctest/doctest.h>

#include <cmath>
#include <functional>
#include <memory>
#include <ostream>
#include <utility>
#include <vector>

#include "dbl/search/planner.hpp"

namespace dbl::tests {
namespace {

constexpr std::size_t n_points = 100000;
using Pace = std::function<double(double)>;

AnyPoints some(std::size_t count) {
  static const std::vector<std::int64_t> zeros(1000000);
  return Ids(zeros.data(), count);
}

/// A searcher that only lets time pass.
struct Simulated final : AnySearcher {
  Simulated(double& clock, double seconds, std::size_t most = 0)
      : now(&clock), pace(seconds), table_k(most) {}

  std::size_t search_each(const AnyPoints& queries, const ResultSet& /*request*/,
                          const TakeNeighbors& /*take*/,
                          const Execution& /*execution*/) const override {
    if (cold_calls-- > 0) *now += 0.003;
    *now += seconds_per_call + pace * static_cast<double>(size_of(queries));
    return 0;
  }
  Cursor cursor(std::size_t /*k*/) const override { return {}; }

  double* now;
  double pace;
  std::size_t table_k;
  double seconds_per_call = 0;
  /// So many of the next calls take 3 ms longer.
  mutable int cold_calls = 0;
};

/// A plan on a simulated clock. A scan takes 1 ns for each point, which is 0.1 ms for each query.
struct Machine {
  /// A tree takes 1 us to add a point, and pace(points) to answer.
  explicit Machine(const Pace& pace) {
    const auto build = [this, pace](const AnyPoints& points, const Execution& /*execution*/) {
      const auto size = static_cast<double>(size_of(points));
      now += 1e-6 * size;
      return tree = std::make_shared<Simulated>(now, pace(size));
    };
    plan = std::make_unique<TreePlan>(scan, build, some(n_points), 48);
    plan->clock = [this] { return now; };
  }

  Machine(std::size_t nodes, double table_seconds) {
    const auto build = [this, table_seconds](std::size_t k, double seconds,
                                             const Execution& /*execution*/) {
      now += std::min(seconds, table_seconds);
      if (seconds < table_seconds) throw OutOfTime();
      return std::make_shared<Simulated>(now, 0, k);
    };
    plan = std::make_unique<GraphPlan>(scan, build, 100, nodes, Span<const double>());
    plan->clock = [this] { return now; };
  }

  SearcherPointer choose(std::size_t queries, std::size_t k) const {
    return plan->choose(some(queries), ResultSet::nearest(k), {1, {}});
  }

  SearcherPointer answer(std::size_t queries) const {
    SearcherPointer searcher = choose(queries, 5);
    searcher->search_each(some(queries), ResultSet::nearest(5), {}, {});
    return searcher;
  }

  double now = 0;
  std::shared_ptr<Simulated> scan = std::make_shared<Simulated>(now, 1e-9 * n_points);
  std::shared_ptr<Simulated> tree;
  std::unique_ptr<Plan> plan;
};

double prunes_well(double size) { return 1e-7 * std::log(size); }

TEST_CASE("a batch costs little more than the better choice") {
  const std::vector<Pace> paces{prunes_well,
                                [](double size) { return 1e-7 * std::pow(size, 0.55); },
                                [](double size) { return 1e-7 * std::pow(size, 0.7); },
                                [](double size) { return 2e-8 * size; }};
  for (const Pace& pace : paces) {
    for (const double queries : {10, 700, 3000, 20000, 1000000}) {
      Machine machine(pace);
      machine.answer(static_cast<std::size_t>(queries));
      CHECK(machine.now <= 1.3 * std::min(1e-4 * queries, 0.1 + pace(n_points) * queries));
    }
  }
}

TEST_CASE("single queries earn a tree in the end") {
  Machine machine(prunes_well);
  CHECK(machine.answer(1) == machine.scan);
  for (int i = 0; i < 3998; ++i) machine.answer(1);
  CHECK(machine.answer(1) != machine.scan);
}

TEST_CASE("single queries and large batches each get what is faster for them") {
  Machine machine([](double /*size*/) { return 2e-4; });
  machine.scan->seconds_per_call = 1e-3;
  for (int i = 0; i < 2000; ++i) machine.answer(1);
  CHECK(machine.answer(1) == machine.tree);
  CHECK(machine.answer(1000) == machine.scan);
  CHECK(machine.answer(1) == machine.tree);
}

TEST_CASE("a tree that a large batch has earned serves single queries at once") {
  Machine machine(prunes_well);
  machine.answer(20000);
  CHECK(machine.answer(1) == machine.tree);
}

TEST_CASE("a scan that starts cold does not lose to a slower tree") {
  Machine machine(prunes_well);
  machine.scan->pace = 2e-7;
  machine.scan->cold_calls = 2;
  CHECK(machine.answer(1000000) == machine.scan);
}

TEST_CASE("a tree that turns slow is given up") {
  Machine machine(prunes_well);
  const SearcherPointer first = machine.answer(20000);
  REQUIRE(first == machine.tree);
  machine.tree->pace = 1e-3;
  CHECK(machine.answer(80000) == machine.scan);
}

TEST_CASE("the graph table is built once it pays, and then kept") {
  Machine machine(1000, 0.001);
  const std::vector<std::pair<std::size_t, std::size_t>> requests{{10, 5}, {100, 5}, {1, 3},
                                                                  {1, 6},  {100, 6}, {1000, 1000}};
  std::vector<std::size_t> chosen;  // 0 stands for the scan
  chosen.reserve(requests.size());
  for (const auto& [queries, k] : requests)
    chosen.push_back(dynamic_cast<const Simulated&>(*machine.choose(queries, k)).table_k);
  CHECK(chosen == std::vector<std::size_t>{0, 5, 5, 0, 6, 0});
}

TEST_CASE("a table that proves slow costs no more than the walks") {
  Machine machine(1000, 1000);
  for (int i = 0; i < 10; ++i) CHECK(machine.choose(1000, 5) == machine.scan);
  CHECK(machine.now < 10 * 1000 * 1e-4);
}

TEST_CASE("no table dwarfs the result") {
  Machine machine(10000000, 0);
  CHECK(machine.choose(1000000, 5) == machine.scan);
  CHECK(machine.plan->choose_for_good(5) == machine.scan);
}

TEST_CASE("a sample is spread evenly over points of every kind") {
  const std::vector<std::int64_t> offsets{0, 1, 1, 3, 4};
  const std::vector<std::int64_t> ids{5, 6, 7, 8};
  const std::vector<double> values{5, 6, 7, 8};
  const std::vector<std::uint32_t> symbols{5, 6, 7, 8};
  const Sample dense(DenseRows<double>{values.data(), 4, 1}, 2);
  CHECK(std::get<DenseRows<double>>(dense.points())[1][0] == 7);
  const Sample sparse(SparseRows{offsets.data(), ids.data(), values.data(), 4}, 2);
  CHECK(std::get<SparseRows>(sparse.points())[1].columns[1] == 7);
  const Sample strings(Strings{offsets.data(), symbols.data(), 4}, 2);
  CHECK(std::get<Strings>(strings.points())[1][1] == 7);
  const Sample nodes(Ids(ids), 9);
  CHECK(size_of(nodes.points()) == 4);
  CHECK(std::get<Ids>(nodes.points())[3] == 8);
  CHECK(std::get<Objects>(Sample(Objects{nullptr, 4}, 2).points())[1].start == 2);
}

}  // namespace
}  // namespace dbl::tests
