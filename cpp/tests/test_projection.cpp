#include <limits>

#include "dbl/projection/random_projection.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

/// The rows times the matrix, one generated entry at a time.
template <class T>
std::vector<double> naive_product(const DenseRows<T>& rows, const detail::RandomMatrix& matrix,
                                  std::size_t components) {
  std::vector<double> product(rows.size() * components);
  std::vector<float> entries(detail::round_up(components, detail::RandomMatrix::run_length));
  for (std::size_t j = 0; j < rows.columns; ++j) {
    matrix.generate(j, 0, entries.size(), entries.data());
    for (std::size_t at = 0; at < product.size(); ++at) {
      product[at] +=
          rows[at / components][j] * double{entries[at % components]} / std::sqrt(components);
    }
  }
  return product;
}

template <class T>
double largest_gap(const std::vector<T>& found, const std::vector<double>& expected) {
  double largest = 0;
  for (std::size_t i = 0; i < found.size(); ++i)
    largest = std::max(largest, std::abs(found[i] - expected[i]));
  return largest;
}

TEST_CASE_TEMPLATE("dense and sparse projections equal the plain product", T, float, double) {
  Random random;
  for (const auto kind :
       {ProjectionKind::gaussian, ProjectionKind::sign, ProjectionKind::hadamard}) {
    for (const auto& [columns, components] :
         {std::pair(1, 1), {7, 20}, {32, 5}, {100, 64}, {300, 530}, {1100, 3}}) {
      const Matrix<T> rows(15, columns, [&] { return random.below(2) == 0 ? random.unit() : 0; });
      for (const simd::Level level : simd::supported_levels()) {
        const auto expected = naive_product(
            rows.view(), detail::RandomMatrix(kind, 5, columns, components, level), components);
        const RandomProjection projection(kind, 5, columns, components, level);
        std::vector<T> found(expected.size());
        projection.apply(rows.view(), found.data());
        CHECK(largest_gap(found, expected) < 500 * std::numeric_limits<T>::epsilon());
        projection.apply(rows.sparse().view(), found.data());
        CHECK(largest_gap(found, expected) < 500 * std::numeric_limits<T>::epsilon());
      }
    }
  }
}

}  // namespace
}  // namespace dbl::tests
