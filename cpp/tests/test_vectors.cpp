#include <functional>

#include "dbl/search/cover_tree.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/sparse_scan.hpp"
#include "dbl/search/whitened.hpp"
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

TEST_CASE("every float32 score lies within its proven margin") {
  Random random;
  const std::vector<PointId> ids{0, 1, 2, 3, 4, 5, 6, 7};
  for (const simd::Level level : simd::supported_levels()) {
    for (const double p : {1.0, 2.0, infinity}) {
      for (const auto& law : laws(random)) {
        const Matrix<double> points(ids.size() + 4, 1 + random.below(900), law);
        const detail::Sketch sketch(p, points.view(), ids, {}, level);
        std::vector<float> encoded(points.columns);
        std::vector<float> scores(sketch.padded_size());
        for (std::size_t i = 0; i < points.view().size(); ++i) {
          const detail::ScoreError error = sketch.encode(points.view()[i], encoded.data());
          sketch.score(encoded.data(), 1, 0, scores.size(), scores.data());
          for (const PointId j : ids) {
            const double key = sketch.key(naive_minkowski(points.view()[i], points.view()[j], p));
            CHECK((scores[j] <= error.highest_score(key) && key <= error.highest_key(scores[j])));
          }
        }
      }
    }
  }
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
    check_exact(Index<Whitened<DenseScan<double>, Rows>>(metric, points.view()), queries.view(),
                direct);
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
