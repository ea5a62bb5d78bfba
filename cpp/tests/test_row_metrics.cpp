// The searchers of the metrics over rows that are not Lp distances, against their definitions.
#include "dbl/dbl.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

using Rows = DenseRows<double>;

template <class Searcher, class Metric, class Points, class Queries, class... Options>
void check_searcher(const Metric& metric, const Points& points, const Queries& queries,
                    const Options&... options) {
  typename Metric::Query query(metric);
  check_exact(Index<Searcher>(metric, points, {}, options...), queries,
              [&](std::size_t i, std::size_t j) {
                query.prepare(queries[i]);
                return query.distance(points[j], infinity);
              });
}

TEST_CASE("cosine searchers are exact among ties, zero rows and nearly parallel rows") {
  Random random;
  for (const double offset : {0.0, 1e8}) {
    const auto law = [&] { return offset + (random.below(3) == 0 ? 1.0 : 0.0); };
    const Matrix<double> points(600, 11, law);
    const Matrix<double> queries(40, 11, law);
    const Cosine metric(11);
    check_searcher<ImageSearch<Cosine, DenseScan<float>, Rows>>(metric, points.view(),
                                                                queries.view());
    check_searcher<ImageSearch<Cosine, KdTree<float>, Rows>>(metric, points.view(), queries.view());
    check_searcher<OverlapScan<SparseCosine>>(SparseCosine(11), points.sparse().view(),
                                              queries.view());
  }
}

TEST_CASE("haversine search is exact on a grid that includes the poles") {
  Random random;
  const auto law = [&] { return std::acos(0.0) * (static_cast<double>(random.below(17)) / 8 - 1); };
  const Matrix<double> points(300, 2, law);
  check_searcher<ImageSearch<Haversine, KdTree<double>, Rows>>(Haversine(), points.view(),
                                                               Matrix<double>(40, 2, law).view());
}

TEST_CASE("a scan of bits is exact at every instruction set") {
  Random random;
  for (const std::size_t words : {1, 3, 40}) {
    const Matrix<std::uint32_t> all(
        1130, words, [&] { return random.below(std::size_t{1} << 32) >> random.below(33); });
    const BitRows bits{all.view(), 32 * words};
    for (const simd::Level level : simd::supported_levels()) {
      for (const Mismatch kind : {Mismatch::hamming, Mismatch::jaccard}) {
        check_searcher<BitScan>(BitMismatch(kind, bits.columns), bits.slice(0, 1100),
                                bits.slice(1095, 12), level);
      }
    }
  }
}

TEST_CASE("scans by keys and by overlaps are exact") {
  Random random;
  const auto code = [&] { return static_cast<double>(random.below(3)); };
  const Matrix<double> codes(650, 7, code);
  const Rows some = codes.view().slice(0, 50);
  check_searcher<HammingScan<double>>(Hamming(7), codes.view(), some);
  check_searcher<OverlapScan<SparseMismatch>>(SparseMismatch(Mismatch::hamming, 7),
                                              codes.sparse().view(), some);
  const Matrix<float> gaps(650, 7, [&] { return random.below(2) == 0 ? std::nan("") : code(); });
  check_searcher<NanEuclideanScan<float>>(NanEuclidean(7), gaps.view(), gaps.view().slice(0, 50));
}

}  // namespace
}  // namespace dbl::tests
