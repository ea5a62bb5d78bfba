#include <numeric>

#include "dbl/learn/chamber_trainer.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

constexpr std::size_t rows = 45;
constexpr std::size_t columns = 7;
constexpr std::size_t rank = 3;

/// A curve of four knots and a part of three other features, with classes or with targets.
struct Problem {
  Problem(std::size_t outputs, bool is_regression, bool is_sparse) : scores(outputs) {
    const auto small = [&] { return random.unit() - 0.5; };
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column)
        points.append(static_cast<std::int64_t>(column), 2 * small());
      points.end_row();
      const double* const values = &points.values[row * columns];
      classes.append(values[4] > 0 ? static_cast<std::int64_t>(outputs) - 1 : 0, 1);
      classes.end_row();
      for (std::size_t t = 0; t < outputs; ++t)
        targets.push_back(static_cast<float>(values[4 + t]));
      weights.push_back(static_cast<float>(1 + small()));
    }
    std::iota(examples.begin(), examples.end(), 0);
    for (float& value : first_map) value = static_cast<float>(small());
    data = {is_sparse ? Features{points.view(), examples, columns, {}, {}}
                      : Features{DenseRows<double>{points.values.data(), rows, columns}, examples,
                                 columns, zeros, ones},
            {offsets, penalties, heights, tails},
            {is_regression ? Objective::squared : Objective::cross_entropy, outputs, classes.view(),
             targets.data()},
            zeros,
            weights};
  }

  ChamberTrainer trainer(simd::Level level) const {
    return {data, 9, {first_map.data(), columns, rank}, scores, rates, examples, level};
  }

  static constexpr ChamberRates rates{0.14F, 8, 0.001F, 0.2F, 0.2F, 0.5F, 0, 0, 32, 160};
  Random random;
  SparseMatrix points;
  SparseMatrix classes;
  std::vector<float> scores, targets, weights;
  std::vector<std::int64_t> examples = std::vector<std::int64_t>(rows);
  std::vector<float> first_map = std::vector<float>(columns * rank);
  std::vector<double> zeros = std::vector<double>(columns);
  std::vector<double> ones = std::vector<double>(columns, 1);
  std::vector<std::int64_t> offsets{0, 4, 7};
  std::vector<float> penalties{1, 1};
  std::vector<float> heights{-1, -0.2F, 0.3F, 1.5F, 0, 0, 0};
  std::vector<float> tails{1, 0.7F, 0.4F, 0.1F, 0, 0, 0};
  ChamberData data;
};

template <class Check>
void for_each_problem(const Check& check) {
  for (const simd::Level level : simd::supported_levels()) {
    for (const std::size_t outputs : {2U, 3U}) {
      for (const bool is_regression : {false, true}) {
        Problem problem(outputs, is_regression, outputs == 2);
        ChamberTrainer trainer = problem.trainer(level);
        check(problem, trainer);
      }
    }
  }
}

TEST_CASE("a chamber's gradients are those of its loss") {
  for_each_problem([](Problem& problem, ChamberTrainer& trainer) {
    const ChamberShape& shape = trainer.shape();
    const std::array<std::size_t, 3> used{rank + shape.scores, rank, shape.label_width()};
    const auto entry = [&](std::size_t table, std::size_t at) {
      return at / used[table] * trainer.tables()[table]->parameters().width + at % used[table];
    };
    std::array<std::vector<float>, 3> gradients;
    for (std::size_t table = 0; table < 3; ++table) {
      const Parameters& values = trainer.tables()[table]->parameters();
      for (std::size_t at = 0; at < values.rows * used[table]; ++at)
        values.values[entry(table, at)] = static_cast<float>(problem.random.unit() - 0.5);
    }
    trainer.differentiate(problem.examples);
    for (std::size_t table = 0; table < 3; ++table) {
      const Span<const float> gradient = trainer.tables()[table]->gradient();
      gradients[table].assign(gradient.begin(), gradient.end());
    }
    for (std::size_t table = 0; table < 3; ++table) {
      const Parameters& values = trainer.tables()[table]->parameters();
      for (std::size_t at = 0; at < values.rows * used[table]; ++at) {
        float& value = values.values[entry(table, at)];
        value += 0.004F;
        const double above = trainer.differentiate(problem.examples);
        value -= 0.008F;
        const double below = trainer.differentiate(problem.examples);
        value += 0.004F;
        // The slopes of the squared loss are those of its half.
        const double slope = (above - below) / (shape.has_slopes ? 0.016 : 0.008);
        CHECK(gradients[table][entry(table, at)] == doctest::Approx(slope).epsilon(0.01));
      }
    }
  });
}

TEST_CASE("training a chamber lowers its loss") {
  for_each_problem([](Problem& problem, ChamberTrainer& trainer) {
    std::vector<float> losses(rows);
    std::vector<float> errors(rows);
    trainer.train(problem.examples, losses.data(), errors.data());
    CHECK(std::accumulate(losses.begin(), losses.end(), 0.0) / rows < 0.1);
  });
}

TEST_CASE("a chamber goes on from where another stopped") {
  for_each_problem([](Problem& problem, ChamberTrainer& first) {
    const ChamberShape shape = first.shape();
    const double untrained = first.differentiate(problem.examples);
    first.descend(0.3F, 0.2F);
    std::vector<float> map(columns * (rank + shape.scores));
    first.write_map(map.data());
    const auto unpadded = [&](std::size_t table, std::size_t width) {
      std::vector<float> values;
      for (std::size_t row = 0; row < shape.size; ++row)
        std::copy_n(first.tables()[table]->parameters()[row], width, std::back_inserter(values));
      return values;
    };
    const std::vector<float> positions = unpadded(1, rank);
    const std::vector<float> labels = unpadded(2, shape.label_width());
    const TrainedChamber trained{{map.data(), columns, rank + shape.scores},
                                 {positions.data(), shape.size, rank},
                                 {labels.data(), shape.size, shape.label_width()}};
    ChamberTrainer second(problem.data, trained, Problem::rates, problem.examples);
    const double loss = first.differentiate(problem.examples);
    CHECK(loss < untrained);
    CHECK(second.differentiate(problem.examples) == doctest::Approx(loss).epsilon(1e-3));
    second.descend(0.3F, 0);
    CHECK(second.differentiate(problem.examples) < loss);
  });
}

}  // namespace
}  // namespace dbl::tests
