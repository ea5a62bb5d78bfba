// The stage of the dense scan that rounds to bytes, which only large indexes have.
#include <functional>
#include <numeric>

#include "dbl/search/dense_scan.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

constexpr std::size_t n_points = 8200;

double euclidean(Span<const float> a, Span<const float> b) {
  return std::sqrt(detail::sum_of_terms(detail::NormTwo(), a, b));
}

/// Rows of one magnitude fill the 16-bit sums, and rare spikes fill the pairs of products.
std::vector<std::function<double()>> laws(Random& random) {
  return {[&] { return random.unit(); }, [&] { return random.below(2) == 0 ? 1.0 : -1.0; },
          [&] { return random.below(40) == 0 ? 1.0 : 0.0; },
          [&] { return std::exp(160 * random.unit() - 80); }};
}

void check_margins(const DenseRows<float>& points, const DenseRows<float>& queries,
                   simd::Level level) {
  std::vector<PointId> ids(points.size());
  std::iota(ids.begin(), ids.end(), PointId{0});
  const detail::Sketch fine(2, points, ids, {}, level);
  const detail::ByteSketch bytes(fine, {});
  REQUIRE(!bytes.empty());
  std::vector<float> encoded(points.columns);
  std::vector<std::int32_t> words(bytes.words());
  std::vector<detail::ByteSketch::Segment> segments(bytes.segments());
  std::vector<float> scores(256);
  for (std::size_t i = 0; i < queries.size(); ++i) {
    detail::ScoreError error = fine.encode(queries[i], encoded.data());
    bytes.encode(encoded.data(), error, words.data(), segments.data());
    bytes.score(words.data(), segments.data(), 1, 0, scores.size(), scores.data());
    CHECK(std::all_of(ids.data(), &ids[scores.size()], [&](PointId j) {
      const double key = fine.key(euclidean(queries[i], points[j]));
      return scores[j] <= error.highest_score(key) && key <= error.highest_key(scores[j]);
    }));
  }
}

TEST_CASE("a score in bytes lies within its margin, even for a point itself and its opposite") {
  Random random;
  for (const auto& law : laws(random)) {
    for (const std::size_t columns : {49, 128, 261}) {
      Matrix<float> points(n_points, columns, law);
      for (std::size_t j = 0; j < 8 * columns; ++j)
        points.values[8 * columns + j] = -points.values[j];
      std::fill_n(&points.values[16 * columns], columns, 0.0F);
      for (const simd::Level level : simd::supported_levels()) {
        if (simd::has_byte_products(level))
          check_margins(points.view(), points.view().slice(0, 20), level);
      }
    }
  }
}

TEST_CASE("a scan that starts with bytes matches a naive sort") {
  Random random;
  for (const auto& law : laws(random)) {
    const Matrix<float> points(n_points, 50, law);
    const Matrix<float> queries(13, 50, law);
    const auto oracle = [&](std::size_t i, std::size_t j) {
      return euclidean(queries.view()[i], points.view()[j]);
    };
    for (const simd::Level level : simd::supported_levels()) {
      check_exact(Index<DenseScan<float>>(Minkowski(2, 50, level), points.view()), queries.view(),
                  oracle, {1, 3, 40});
    }
  }
}

}  // namespace
}  // namespace dbl::tests
