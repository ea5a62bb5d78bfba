#include <functional>

#include "dbl/search/cover_tree.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/image_search.hpp"
#include "dbl/search/kd_tree.hpp"
#include "dbl/search/sparse_scan.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

template <class T>
double naive_minkowski(Span<const T> a, Span<const T> b, double p) {
  double sum = 0;
  for (std::size_t j = 0; j < a.size(); ++j) {
    const double gap = std::abs(static_cast<double>(a[j]) - static_cast<double>(b[j]));
    sum = p == infinity ? std::max(sum, gap)
                        : sum + detail::unfused(p == 2 ? gap * gap : std::pow(gap, p));
  }
  if (p == infinity) return sum;
  return p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p);
}

std::vector<std::function<double()>> laws(Random& random) {
  return {[&] { return random.unit(); }, [&] { return static_cast<double>(random.below(3)); },
          [&] { return 20000 + random.unit(); }, [&] { return std::exp(40 * random.unit()); },
          [&] { return random.below(4) == 0 ? random.unit() : 0; }};
}

template <class T>
void check_minkowski(const Matrix<T>& points, const Matrix<T>& queries, double p) {
  const auto oracle = [&](std::size_t i, std::size_t j) {
    return naive_minkowski(queries.view()[i], points.view()[j], p);
  };
  for (const simd::Level level : simd::supported_levels()) {
    const Minkowski metric(p, points.columns, level);
    check_exact(Index<DenseScan<T>>(metric, points.view()), queries.view(), oracle);
    check_exact(Index<KdTree<T>>(metric, points.view()), queries.view(), oracle);
    if (p >= 1)
      check_exact(Index<CoverTree<Minkowski, DenseRows<T>>>(metric, points.view()), queries.view(),
                  oracle);
  }
  const SparseMatrix sparse = points.sparse();
  check_exact(Index<SparseScan>(SparseMinkowski(p, points.columns), sparse.view()),
              queries.sparse().view(), oracle);
}

TEST_CASE_TEMPLATE("Lp searchers match a naive sort", T, float, double) {
  Random random;
  for (const double p : {0.5, 1.0, 2.0, 3.0, infinity}) {
    for (const auto& law : laws(random)) {
      for (const auto& [rows, columns] :
           {std::pair(1, 1), {65, 33}, {1100, 3}, {200, 1 + random.below(20)}}) {
        CAPTURE(p);
        check_minkowski(Matrix<T>(rows, columns, law), Matrix<T>(9, columns, law), p);
      }
    }
  }
}

void check_margins(const Matrix<double>& points, double p, simd::Level level) {
  std::vector<PointId> ids{0, 1, 2, 3, 4, 5, 6, 7};
  const detail::Spread bulk(points.view(), ids, {}, level);
  const detail::Sketch fine(p, points.view(), ids, bulk, {}, level);
  const detail::CoarseSketch coarse(fine, {});
  std::vector<float> encoded(points.columns);
  std::vector<std::int32_t> words(coarse.words());
  std::vector<float> scores(fine.padded_size());
  for (std::size_t i = 0; i < points.view().size(); ++i) {
    detail::ScoreError error = fine.encode(points.view()[i], encoded.data());
    const auto within_margin = [&](PointId j) {
      const double key = fine.key(naive_minkowski(points.view()[i], points.view()[j], p));
      return scores[j] <= error.highest_score(key) && key <= error.highest_key(scores[j]);
    };
    fine.score(encoded.data(), 1, 0, scores.size(), scores.data());
    CHECK(std::all_of(ids.begin(), ids.end(), within_margin));
    if (p == 2) {
      const detail::ScoreError of_product = std::exchange(error, fine.error_by_differences(error));
      fine.score(encoded.data(), 1, 0, scores.size(), scores.data(), true);
      CHECK(std::all_of(ids.begin(), ids.end(), within_margin));
      error = of_product;
    }
    if (coarse.empty()) continue;
    const float unit = coarse.encode(encoded.data(), error, words.data());
    coarse.score(words.data(), &unit, 1, 0, scores.size(), scores.data());
    CHECK(std::all_of(ids.begin(), ids.end(), within_margin));
  }
}

TEST_CASE("every score lies within its proven margin") {
  Random random;
  for (const simd::Level level : simd::supported_levels()) {
    for (const double p : {0.25, 0.9, 1.0, 1.01, 2.0, 3.0, 16.0, infinity}) {
      for (const auto& law : laws(random)) {
        for (const std::size_t columns : {1, 8, 9, 700})
          check_margins({12, columns, law}, p, level);
      }
    }
  }
}

struct Series {
  template <class Isa>
  DBL_KERNEL static float run(float value, bool is_logarithm) {
    simd::Vector<float, Isa> values = simd::Vector<float, Isa>{} + value;
    if (is_logarithm) {
      simd::take_log2(values);
    } else {
      simd::take_exp2(values);
    }
    return values[0];
  }
};

TEST_CASE("the series keep their stated accuracy") {
  Random random;
  for (const simd::Level level : simd::supported_levels()) {
    double worst_log = 0;
    double worst_exp = 0;
    for (int trial = 0; trial < 100000; ++trial) {
      const auto power = static_cast<float>((2 * random.unit() - 1) * (trial % 2 == 0 ? 125 : 1));
      const auto value = static_cast<float>(std::exp2(double{power}));
      const double logarithm = std::log2(double{value});
      worst_log = std::max(worst_log, std::abs(simd::run<Series>(level, value, true) - logarithm) /
                                          (1 + std::abs(logarithm)));
      worst_exp =
          std::max(worst_exp,
                   std::abs(simd::run<Series>(level, power, false) / std::exp2(double{power}) - 1));
    }
    CHECK(worst_log <= 0x1p-21);
    CHECK(worst_exp <= 0x1p-17);
  }
}

TEST_CASE("outliers and distant clusters move the scan to a stage that still filters") {
  Random random;
  for (const auto& [shift, every] : {std::pair(1e9F, 3000), {3e3F, 3}}) {
    Matrix<float> points(3000, 9, [&] { return random.unit(); });
    for (std::size_t i = 0; i < 3000; i += every) points.values[9 * i] += shift;
    const DenseRows<float> queries{points.view()[1].data(), 50, 9};
    std::vector<double> distances(500);
    std::vector<std::int64_t> indices(500);
    using Dense = Index<DenseScan<float>>;
    CHECK(Dense(Minkowski(2, 9), points.view())
              .search(queries, 10, distances.data(), indices.data()) < 1000);
    const NeighborLists close = Dense(Minkowski(2, 9), points.view()).search_within(queries, 0.5);
    CHECK(close.evaluations < 2 * close.indices.size());
    check_exact(Dense(Minkowski(2, 9), points.view()), queries, [&](std::size_t i, std::size_t j) {
      return naive_minkowski(queries[i], points.view()[j], 2);
    });
  }
}

TEST_CASE_TEMPLATE("sorting the queries changes no answer", Tree, KdTree<double>,
                   CoverTree<Minkowski, DenseRows<double>>) {
  Random random;
  const Matrix<double> points(50000, 3, [&] { return random.below(200); });
  const Matrix<double> queries(1500, 3, [&] { return random.below(200); });
  const Index<Tree> tree(Minkowski(2, 3), points.view());
  REQUIRE(tree.searcher().wants_sorted_queries());
  const auto answers = [&](const auto& index) {
    std::pair<std::vector<double>, std::vector<std::int64_t>> found(3000, 3000);
    index.search(queries.view(), 2, found.first.data(), found.second.data());
    return found;
  };
  const Index<DenseScan<double>> scan(Minkowski(2, 3), points.view());
  CHECK((answers(tree) == answers(scan)));
  const NeighborLists close = tree.search_within(queries.view(), 5);
  CHECK(are_equal(close, scan.search_within(queries.view(), 5)));
  CHECK(close.evaluations < 500 * queries.view().size());
}

TEST_CASE("the filters leave few points to measure") {
  Random random;
  const auto law = [&] { return 1000 + random.unit(); };
  const Matrix<float> points(5000, 16, law);
  const Matrix<float> queries(50, 16, law);
  std::vector<double> distances(500);
  std::vector<std::int64_t> indices(500);
  const Index<DenseScan<float>> dense(Minkowski(2, 16), points.view());
  CHECK(dense.search(queries.view(), 10, distances.data(), indices.data()) < 1000);
  const SparseMatrix rows = points.sparse();
  const Index<SparseScan> sparse(SparseMinkowski(2, 16), rows.view());
  CHECK(sparse.search(queries.view(), 10, distances.data(), indices.data()) < 1000);
  for (const NeighborLists& close :
       {dense.search_within(queries.view(), 1), sparse.search_within(queries.view(), 1)})
    CHECK(close.evaluations < 2 * close.indices.size());
}

TEST_CASE("a search by radius does not move later searches to a slower stage") {
  Random random;
  const Matrix<float> points(3000, 9, [&] { return random.unit(); });
  // From so far, no stage can tell that every point is just beyond the radius.
  const Matrix<float> distant(1, 9, [] { return 1e6; });
  const Index<DenseScan<float>> index(Minkowski(2, 9), points.view());
  const auto count_evaluations = [&] {
    return index.search_within(points.view(), 0.5).evaluations;
  };
  const std::size_t before = count_evaluations();
  CHECK(index.search_within(distant.view(), 3e6 - 4).indices.empty());
  CHECK(count_evaluations() == before);
}

TEST_CASE("whitened search equals the direct Mahalanobis distance") {
  Random random;
  const Matrix<double> factor(5, 3, [&] { return random.unit() - 0.5; });
  const Mahalanobis metric(factor.view());
  for (const auto& law : laws(random)) {
    const Matrix<double> points(300, 5, law);
    const Matrix<double> queries(20, 5, law);
    Mahalanobis::Query query(metric);
    const auto direct = [&](std::size_t i, std::size_t j) {
      query.prepare(queries.view()[i]);
      return query.distance(points.view()[j], infinity);
    };
    using Rows = DenseRows<double>;
    const Index<Whitened<DenseScan<double>, Rows>> scan(metric, points.view());
    check_exact(scan, queries.view(), direct);
    CHECK(scan.search_within(queries.view(), 0).evaluations < 300);
    check_exact(Index<Whitened<CoverTree<Minkowski, Rows>, Rows>>(metric, points.view()),
                queries.view(), direct);
  }
}

TEST_CASE("an index refuses what it cannot answer") {
  using Dense = Index<DenseScan<double>>;
  const Matrix<double> points(3, 1, [] { return 1.0; });
  CHECK_THROWS_AS(Dense(Minkowski(2, 1), DenseRows<double>()), std::invalid_argument);
  CHECK_THROWS_AS(Dense(Minkowski(2, 1), DenseRows<double>{nullptr, max_points + 1, 1}),
                  std::length_error);
  CHECK_THROWS_AS(Dense(Minkowski(2, 1), points.view()).search(points.view(), 4, nullptr, nullptr),
                  std::invalid_argument);
  CHECK_THROWS_AS(Minkowski(0, 1), std::invalid_argument);
}

}  // namespace
}  // namespace dbl::tests
