// The parts of the dense scan that only large indexes have: bytes, and the principal order.
#include <functional>
#include <numeric>

#include "dbl/model/neighborhoods.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/kd_tree.hpp"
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
  const detail::Spread bulk(points, ids, {}, level);
  const detail::Sketch fine(2, points, ids, bulk, {}, level);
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
    CHECK(std::equal(scores.begin(), scores.end(), ids.begin(), [&](float score, PointId id) {
      const double key = fine.key(euclidean(queries[i], points[id]));
      return score <= error.highest_score(key) && key <= error.highest_key(score);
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

TEST_CASE("wild cells in points and in queries change no answer, and cost few distances") {
  Random random;
  Matrix<float> points(n_points, 50, [&] { return random.unit(); });
  points.values[77] = points.values[5000] = 1e30F;
  points.values[9000] = -300;
  const DenseRows<float> queries = points.view().slice(0, 200);
  const Index<DenseScan<float>> index(Minkowski(2, 50), points.view());
  check_exact(index, queries,
              [&](std::size_t i, std::size_t j) { return euclidean(queries[i], points.view()[j]); },
              {1, 5});
  std::vector<double> distances(queries.size());
  std::vector<std::int64_t> nearest(queries.size());
  CHECK(index.search(queries, 1, distances.data(), nearest.data()) < 5 * n_points);
}

/// Rows along a line, so that projections tie and their gaps are nearly the distances.
Matrix<float> along_a_line(Random& random, std::size_t rows, double noise, double offset) {
  std::size_t count = 0;
  double place = 0;
  return {rows, 9, [&] {
            if (count++ % 9 == 0) place = static_cast<double>(random.below(6000));
            return offset + place + noise * random.unit();
          }};
}

TEST_CASE("a scan in principal order matches a naive sort, with sorted queries or without") {
  Random random;
  for (const auto& [noise, offset] : {std::pair(0.0, 0.0), {0.0, 1e7}, {900.0, 0.0}}) {
    Matrix<float> points = along_a_line(random, n_points, noise, offset);
    Matrix<float> queries = along_a_line(random, 1030, noise, offset);
    points.values[9] = 1e9F;
    queries.values[9] = -1e30F;
    const Index<DenseScan<float>> index(Minkowski(2, 9), points.view());
    REQUIRE(index.searcher().wants_sorted_queries());
    check_exact(index, queries.view().slice(0, 14),
                [&](std::size_t i, std::size_t j) {
                  return euclidean(queries.view()[i], points.view()[j]);
                },
                {1, 7, 700});
    const Index<KdTree<float>> tree(Minkowski(2, 9), points.view());
    const Neighborhoods found(index, queries.view(), {}, {});
    CHECK(found.representatives == Neighborhoods(tree, queries.view(), {}, {}).representatives);
  }
}

TEST_CASE(
    "the gap to a stretch of the principal order is below each distance, and near the least") {
  Random random;
  const Matrix<float> points = along_a_line(random, 4096, 0, 1e6);
  std::vector<PointId> ids(4096);
  std::iota(ids.begin(), ids.end(), PointId{0});
  const detail::PrincipalOrder order(Minkowski(2, 9), points.view(), ids, {});
  for (std::size_t first = 0; first < ids.size(); first += 256) {
    const Span<const float> query = points.view()[first];
    double least = infinity;
    for (std::size_t i = first; i < first + 256; ++i)
      least = std::min(least, euclidean(query, points.view()[ids[i]]));
    const double gap = order.gap(order.project(query), first, first + 256);
    CHECK(gap <= least);
    CHECK(gap > least - 100);
  }
}

TEST_CASE("going outwards visits each item once, the nearest first") {
  for (std::size_t start = 0; start < 6; ++start) {
    std::vector<std::size_t> items(6);
    for (std::size_t step = 0; step < 6; ++step) items[step] = detail::outwards(start, step, 6);
    const auto away = [&](std::size_t i) { return std::max(i, start) - std::min(i, start); };
    CHECK(std::is_sorted(items.begin(), items.end(),
                         [&](std::size_t a, std::size_t b) { return away(a) < away(b); }));
    std::sort(items.begin(), items.end());
    CHECK(items == std::vector<std::size_t>{0, 1, 2, 3, 4, 5});
  }
}

}  // namespace
}  // namespace dbl::tests
