// Index, fit, predict and certify, with no Python: the checkerboard of Cousins and Upfal's talk.
#include <cmath>
#include <dbl/dbl.hpp>
#include <iostream>
#include <random>
#include <vector>

int main() try {
  constexpr std::size_t rows = 20000;
  std::mt19937_64 random(0);
  std::normal_distribution<double> normal;
  std::vector<double> values;
  std::vector<std::int64_t> colours;
  for (std::size_t i = 0; i < rows; ++i) {
    const double x = normal(random);
    const double y = normal(random);
    values.insert(values.end(), {x, y});
    colours.push_back(std::lround(std::floor(x) + std::floor(y)) & 1);
  }
  const dbl::DenseRows<double> points{values.data(), rows, 2};
  const dbl::Minkowski euclidean(2, points.columns);

  const dbl::Index<dbl::KdTree<double>> index(euclidean, points);
  std::array<double, 2> distances{};
  std::array<std::int64_t, 2> indices{};
  index.search(dbl::DenseRows<double>{values.data(), 1, 2}, 2, distances.data(), indices.data());
  std::cout << "nearest to row 0: rows " << indices[0] << " and " << indices[1] << '\n';

  const dbl::Split split(rows, /*held=*/2000, /*representatives=*/2000, /*seed=*/1);
  std::vector<double> seats;  // the SIMD scan needs its points side by side
  for (const std::size_t row : split.parliament)
    seats.insert(seats.end(), points[row].begin(), points[row].end());
  const dbl::DenseRows<double> parliament{seats.data(), split.parliament.size(), 2};
  const dbl::Classifier<dbl::DenseScan<double>> model(
      euclidean, parliament, dbl::Subset(points, split.voters), dbl::Subset(colours, split.voters));
  const std::vector<std::int64_t> predicted = model.predict(dbl::Subset(points, split.holdout));
  std::cout << "with 95% confidence the error rate is at most "
            << dbl::holdout_bound(predicted, dbl::Subset(colours, split.holdout)) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
