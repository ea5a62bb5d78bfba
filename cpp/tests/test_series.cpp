#include "dbl/search/scan.hpp"
#include "dbl/search/series_scan.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

/// The whole table of the definition, for a radius in steps.
double naive_warp(const Series& a, const Series& b, std::size_t radius) {
  const std::size_t n = a.size(), m = b.size();
  std::vector<std::vector<double>> sums(n + 1, std::vector<double>(m + 1, infinity));
  sums[0][0] = 0;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < m; ++j) {
      if (i > j + radius + (n > m ? n - m : 0) || j > i + radius + (m > n ? m - n : 0)) continue;
      double cost = 0;
      for (std::size_t c = 0; c < a.columns; ++c)
        cost += detail::unfused((a[i][c] - b[j][c]) * (a[i][c] - b[j][c]));
      sums[i + 1][j + 1] = cost + std::min({sums[i][j], sums[i][j + 1], sums[i + 1][j]});
    }
  }
  return std::sqrt(sums[n][m]);
}

/// The lengths and channels of some series.
struct Shape {
  std::size_t shortest, longest, channels;
};

/// Random walks. Coarse ones move by tenths, so their distances tie, or differ only by rounding.
class Walks {
 public:
  Walks(Random& random, std::size_t count, Shape shape, bool is_coarse) : shape_(shape) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t steps = shape.shortest + random.below(shape.longest - shape.shortest + 1);
      for (std::size_t at = 0; at < steps * shape.channels; ++at) {
        const double move =
            is_coarse ? 0.1 * static_cast<double>(random.below(3)) - 0.1 : random.unit() - 0.5;
        values_.push_back(move + (at < shape.channels ? 0 : *(values_.end() - channels())));
      }
      offsets_.push_back(offsets_.back() + static_cast<std::int64_t>(steps));
    }
  }

  Walks scaled(int exponent) const {
    Walks result = *this;
    for (double& value : result.values_) value = std::ldexp(value, exponent);
    return result;
  }

  SeriesSet view() const {
    const Series steps{values_.data(), values_.size() / shape_.channels, shape_.channels};
    return {offsets_.data(), steps, offsets_.size() - 1};
  }

 private:
  std::ptrdiff_t channels() const { return static_cast<std::ptrdiff_t>(shape_.channels); }

  Shape shape_;
  std::vector<double> values_;
  std::vector<std::int64_t> offsets_{0};
};

/// Checks the scan at every level, and the plain metric.
template <class Distance>
void check_searchers(const DTW& metric, const SeriesSet& points, const SeriesSet& queries,
                     const Distance& distance) {
  std::vector<double> table;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    for (std::size_t j = 0; j < points.size(); ++j) table.push_back(distance(i, j));
  }
  const auto look_up = [&](std::size_t i, std::size_t j) { return table[i * points.size() + j]; };
  for (const simd::Level level : simd::supported_levels())
    check_exact(Index<SeriesScan>(metric, points, {}, level), queries, look_up, {1, 7, 200});
  check_exact(Index<Scan<DTW, SeriesSet>>(metric, points), queries, look_up, {2});
}

TEST_CASE("time warping is exact for every shape, window and level") {
  Random random;
  for (const Shape shape : {Shape{1, 3, 1}, Shape{8, 8, 1}, Shape{43, 43, 1}, Shape{1, 30, 1},
                            Shape{64, 69, 1}, Shape{17, 17, 2}, Shape{5, 20, 5}}) {
    for (const std::size_t radius : {0U, 1U, 6U, 1000U}) {
      const Walks walks(random, 60, shape, random.below(2) == 0);
      const SeriesSet points = walks.view().slice(9, 51), queries = walks.view().slice(0, 10);
      check_searchers(DTW::within_steps(radius), points, queries,
                      [&](auto i, auto j) { return naive_warp(queries[i], points[j], radius); });
    }
  }
}

TEST_CASE("a share of the longer length is rounded up") {
  for (std::size_t percent = 0; percent <= 100; ++percent) {
    const DTW metric = DTW::within_share(static_cast<double>(percent) / 100);
    std::size_t wrong = 0;
    for (std::size_t steps = 1; steps < 2000; ++steps)
      wrong += metric.band(steps, 1).ahead != detail::divide_up(percent * steps, 100) ? 1 : 0;
    CHECK(wrong == 0);
  }
  Random random;
  const Walks walks(random, 70, {30, 72, 1}, false);
  const SeriesSet points = walks.view(), queries = points.slice(0, 6);
  check_searchers(DTW::within_share(0.1), points, queries, [&](auto i, auto j) {
    const std::size_t longer = std::max(queries[i].size(), points[j].size());
    return naive_warp(queries[i], points[j], detail::divide_up(longer, 10));
  });
}

TEST_CASE("time warping survives squares that overflow or underflow") {
  Random random;
  const Walks walks(random, 40, {9, 11, 2}, false);
  for (const int exponent : {-900, -530, -481, -451, 499, 511, 900}) {
    const Walks scaled = walks.scaled(exponent);
    check_searchers(DTW(), scaled.view(), scaled.view().slice(0, 4), [&](auto i, auto j) {
      return std::ldexp(naive_warp(walks.view()[i], walks.view()[j], 11), exponent);
    });
  }
}

TEST_CASE("a series with other channels is refused") {
  Random random;
  const Walks points(random, 5, {4, 4, 3}, false), queries(random, 1, {4, 4, 1}, false);
  CHECK_THROWS_AS(Index<SeriesScan>(DTW(), points.view()).search_within(queries.view(), 1),
                  std::invalid_argument);
  const Index<Scan<DTW, SeriesSet>> plain(DTW(), points.view());
  CHECK_THROWS_AS(plain.search_within(queries.view(), 1), std::invalid_argument);
  CHECK_THROWS_AS(DTW::within_share(1.5), std::invalid_argument);
}

}  // namespace
}  // namespace dbl::tests
