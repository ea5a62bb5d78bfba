#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include "dbl/dbl.hpp"
#include "dbl/model/factors.hpp"

namespace {

using Rows = dbl::DenseRows<double>;

/// A chain of nodes 0 to 4, and the lone nodes 5 and 6.
dbl::SparseMatrix chain() {
  dbl::SparseMatrix graph;
  for (std::int64_t node = 0; node < 7; ++node) {
    if (node > 0 && node < 5) graph.append(node - 1, 1);
    if (node < 4) graph.append(node + 1, 1);
    graph.end_row();
  }
  return graph;
}

}  // namespace

TEST_CASE("the holdout bound has its golden values") {
  CHECK(dbl::clopper_pearson(0, 20) == doctest::Approx(0.1391083407).epsilon(1e-9));
  CHECK(dbl::clopper_pearson(50, 500) == doctest::Approx(0.1248658074).epsilon(1e-9));
  CHECK(dbl::clopper_pearson(53, 1000, 0.05 / 81) == doctest::Approx(0.0797870338).epsilon(1e-9));
  CHECK(dbl::clopper_pearson(7, 7) == 1);
  CHECK_THROWS_AS(dbl::clopper_pearson(1, 9, 1), std::invalid_argument);
  CHECK_THROWS_AS(dbl::clopper_pearson(0, 0), std::invalid_argument);
}

TEST_CASE("the holdout bound covers coin flips, and the same formula on the voters does not") {
  std::mt19937_64 random(0);
  std::vector<double> values(200);
  std::vector<std::int64_t> flips(200);
  int failures = 0;
  int leaky_failures = 0;
  for (std::uint64_t run = 0; run < 200; ++run) {
    for (double& value : values) value = static_cast<double>(random() >> 11);
    for (std::int64_t& flip : flips) flip = static_cast<std::int64_t>(random() & 1);
    const Rows points{values.data(), 200, 1};
    const dbl::Split split(200, 100, 60, run);
    const dbl::Classifier<dbl::Scan<dbl::Minkowski, dbl::Subset<Rows>>> model(
        dbl::Minkowski(2, 1), dbl::Subset(points, split.parliament),
        dbl::Subset(points, split.voters), dbl::Subset(flips, split.voters), dbl::Sharing{1},
        dbl::Loss::absolute, {1, {}});
    const auto fails = [&](const std::vector<std::size_t>& rows) {
      return dbl::holdout_bound(model.predict(dbl::Subset(points, rows), {1, {}}),
                                dbl::Subset(flips, rows)) < 0.5;
    };
    failures += fails(split.holdout);
    leaky_failures += fails(split.voters);
  }
  CHECK(failures <= 21);  // the 99.9% point of 200 trials at 5%
  CHECK(leaky_failures > 190);
}

TEST_CASE("representatives without votes, and points out of reach, get labels") {
  const dbl::SparseMatrix graph = chain();
  const dbl::ShortestPath metric(graph.view());
  const std::vector<dbl::NodeId> seats{0, 2, 4, 5};
  const std::vector<dbl::NodeId> voters{0, 2, 2};
  const std::vector<dbl::NodeId> queries{0, 4, 5, 6};
  const dbl::Classifier<dbl::GraphScan> classifier(metric, dbl::Nodes(seats), voters,
                                                   std::vector{0, 1, 1}, dbl::Sharing{1},
                                                   dbl::Loss::absolute);
  CHECK(classifier.probabilities(queries) ==
        std::vector<double>{1, 0, 0, 1, 0, 1, 1.0 / 3, 2.0 / 3});
  const std::vector<double> targets{0, 4, 8};
  const dbl::Regressor<dbl::GraphScan> regressor(metric, dbl::Nodes(seats), voters,
                                                 {targets.data(), 3, 1}, dbl::Sharing{1});
  const std::vector<double> predicted = regressor.predict(queries);
  const std::vector<double> expected{0, 6, 4, 4};
  for (std::size_t i = 0; i < 4; ++i) CHECK(predicted[i] == doctest::Approx(expected[i]));
  CHECK_THROWS_AS(
      dbl::Classifier<dbl::GraphScan>(metric, dbl::Nodes(seats), voters, std::vector{0, -1, 1}),
      std::invalid_argument);
}

TEST_CASE("threads share an index, each with a cursor that agrees with a batch") {
  std::mt19937_64 random(0);
  std::vector<double> values(3000);
  for (double& value : values) value = static_cast<double>(random() % 9);
  const Rows points{values.data(), 1000, 3};
  const dbl::Index<dbl::DenseScan<double>> index(dbl::Minkowski(2, 3), points);
  const dbl::Neighborhoods expected(index, points, {}, {});
  std::vector<dbl::Neighborhoods> found(3, dbl::Neighborhoods(1000, {}));
  std::vector<std::thread> threads;
  threads.reserve(found.size());
  for (dbl::Neighborhoods& near : found) {
    threads.emplace_back([&] {
      decltype(index)::Cursor cursor(index, 5);
      for (std::size_t row = 0; row < 1000; ++row)
        cursor.search(points, row, &near.distances[5 * row], &near.representatives[5 * row]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const dbl::Neighborhoods& near : found)
    CHECK(near.representatives == expected.representatives);
}

TEST_CASE("factors lower the log loss, and predict as their product does") {
  dbl::SparseMatrix shares;
  dbl::SparseMatrix counts;
  for (std::int64_t row = 0; row < 2; ++row) {
    shares.append(row, 1);
    shares.end_row();
    counts.append(2 * row, 40);
    counts.append(2 * row + 1, 10);
    counts.end_row();
  }
  std::vector<double> memberships{0.6, 0.4, 0.4, 0.6};
  std::vector<double> groups(8, 0.25);
  dbl::FactorFit fit(shares.view(), counts.view(), {2, memberships, groups}, {1e-9, 1e-9});
  double loss = 0;
  for (int step = 0; step < 100; ++step) loss = fit.step();
  CHECK(loss == doctest::Approx(-80 * std::log(0.8) - 20 * std::log(0.2)));

  const dbl::SparseMatrix rows{{0, 3, 4}, {0, 2, 3, 2}, {0.2, 0.2, 0.6, 1}};
  const std::vector<double> factor{1, 0, 0.25, 0.75};
  dbl::Predictor predictor({rows.view(), 2, false, {factor.data(), 2, 2}}, 1);
  CHECK(predictor.predict(dbl::Neighborhoods(1, dbl::Sharing{1}).view(), 0) == 0);
  CHECK(predictor.probability(1) == doctest::Approx(0.45));
}
