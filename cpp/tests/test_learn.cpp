#include <numeric>

#include "dbl/learn/trainer.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

constexpr std::size_t rows = 301;
constexpr std::size_t columns = 70;
constexpr std::size_t size = 12;
constexpr std::size_t width = simd::row_padding;

/// Every representative is a neighbour of every row. The class is the sign of the first column.
struct Problem {
  explicit Problem(bool is_sparse) {
    Random random;
    const auto small = [&] { return static_cast<double>(random.below(201)) / 100 - 1; };
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column)
        points.append(static_cast<std::int64_t>(column), small());
      points.end_row();
      classes.append(points.values[row * columns] > 0 ? 1 : 0, 1);
      classes.end_row();
      for (std::size_t j = 0; j < size; ++j) nearest.push_back(static_cast<std::int64_t>(j));
    }
    std::iota(examples.begin(), examples.end(), 0);
    for (float& value : map) value = static_cast<float>(small() / 10);
    for (float& value : positions) value = static_cast<float>(small());
    for (std::size_t j = 0; j < size; ++j) names[j * width] = static_cast<std::int32_t>(j % 2);
    features = is_sparse ? Features{points.view(), examples, columns, {}, {}}
                         : Features{DenseRows<double>{points.values.data(), rows, columns},
                                    examples, columns, zeros, ones};
  }

  /// Returns the mean loss after training.
  double train(bool has_names, std::size_t threads, simd::Level level) {
    const Space space{features,
                      {map.data(), columns, width},
                      {positions.data(), size, width},
                      {stretch.data(), 1, width},
                      spacings.data()};
    Trainer trainer({{labels.data(), size, width}, has_names ? names.data() : nullptr},
                    {sharpness.data(), 1, width}, {Objective::cross_entropy, 2, classes.view()},
                    space, size, 256, level);
    const Membership neighbours{distances.data(), nearest.data(), rows, size};
    const StepRates rates{1, 0.05F, 0.2F, 0, 0.05F, 0.001F, 0.001F, 0.2F, 0.01F};
    for (int epoch = 0; epoch < 20; ++epoch)
      trainer.train(examples, neighbours, rates, 1, 1, {threads, {}});

    std::vector<float> images(rows * width);
    embed(features, examples, map.data(), width, images.data(), {threads, {}}, level);
    for (std::size_t pair = 0; pair < distances.size(); ++pair) {
      for (std::size_t t = 0; t < width; ++t) {
        const float offset = images[pair / size * width + t] - positions[pair % size * width + t];
        distances[pair] = std::hypot(distances[pair], offset);
      }
    }
    std::vector<float> losses(rows);
    std::vector<float> errors(rows);
    std::vector<float> rises(rows * size);
    trainer.evaluate(examples, neighbours, losses.data(), errors.data(), rises.data());
    return std::accumulate(losses.begin(), losses.end(), 0.0) / rows;
  }

  SparseMatrix points;
  SparseMatrix classes;
  Features features;
  std::vector<std::int64_t> examples = std::vector<std::int64_t>(rows);
  std::vector<std::int64_t> nearest;
  std::vector<double> distances = std::vector<double>(rows * size);
  std::vector<double> zeros = std::vector<double>(columns);
  std::vector<double> ones = std::vector<double>(columns, 1);
  std::vector<std::int32_t> names = std::vector<std::int32_t>(size * width, -1);
  std::vector<float> map = std::vector<float>(columns * width);
  std::vector<float> positions = std::vector<float>(size * width);
  std::vector<float> labels = std::vector<float>(size * width);
  std::vector<float> stretch = std::vector<float>(width);
  std::vector<float> sharpness = std::vector<float>(width);
  std::vector<float> spacings = std::vector<float>(size, 1);
};

TEST_CASE("training lowers the loss, to the same bits on any number of threads") {
  for (const simd::Level level : simd::supported_levels()) {
    for (const bool is_sparse : {false, true}) {
      Problem serial(is_sparse);
      Problem parallel(is_sparse);
      const double loss = serial.train(is_sparse, 1, level);
      CHECK(loss < std::log(2) / 3);
      CHECK(parallel.train(is_sparse, 3, level) == loss);
      CHECK(parallel.map == serial.map);
    }
  }
}

TEST_CASE("a sparse scaling keeps, centres and renumbers columns, from either kind of row") {
  const std::vector<double> dense{5, 0, 0, 7, 0, 1, 3, 1e300};
  const SparseMatrix sparse{{0, 2, 5}, {0, 3, 1, 2, 3}, {5, 7, 1, 3, 1e300}};
  const std::vector<std::int64_t> kept{2, 0, 3};
  const std::vector<double> centres{3};
  const std::vector<double> scales{1, 2, 1};
  const std::vector<std::int64_t> positions{1, 0};
  for (const AnyRows& own :
       {AnyRows(DenseRows<double>{dense.data(), 2, 4}), AnyRows(sparse.view())}) {
    SparseMatrix scaled;
    SparseScaling{kept, centres, scales}.apply(own, positions, scaled);
    CHECK(scaled.columns == std::vector<std::int64_t>{2, 0, 1, 2});
    CHECK(scaled.values == std::vector<double>{1e9, -3, 10, 7});
  }
}

}  // namespace
}  // namespace dbl::tests
