// Row-stochastic factors L = U W of the label matrix, by expectation maximisation of the log loss.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include "dbl/parallel.hpp"

namespace dbl {

/// A view of positive, row-major factors.
struct Factors {
  std::size_t rank = 0;
  /// U: each representative's share in each group.
  Span<double> memberships;
  /// W, transposed: each class's probability in each group.
  Span<double> groups;
};

/// Imagined rows, which keep every factor positive. They are spread over the groups by their mass.
struct FactorPrior {
  double per_representative = 0;
  double per_class = 0;
};

/// The solver that improves factors in place. A step takes O(rank) for each stored share and count,
/// and the result does not depend on the threads.
class FactorFit {
 public:
  /// Row i of `shares` is a row of P, and row i of `counts` says how often each class was seen
  /// there. All three are borrowed.
  FactorFit(const SparseRows& shares, const SparseRows& counts, const Factors& factors,
            const FactorPrior& prior)
      : shares_(shares),
        counts_(counts),
        factors_(factors),
        prior_(prior),
        by_membership_(factors.memberships.size()),
        by_group_(factors.groups.size()),
        pooled_(factors.rank),
        slope_(factors.rank) {}

  /// Returns the total log loss before the step.
  double step(const Execution& execution = {}) {
    std::fill(by_membership_.begin(), by_membership_.end(), 0.0);
    std::fill(by_group_.begin(), by_group_.end(), 0.0);
    double loss = 0;
    parallel_for(execution.serial(), shares_.size(), 64,
                 [&](std::size_t row) { loss += add_slopes(shares_[row], counts_[row]); });
    update();
    return loss;
  }

 private:
  std::size_t start(const SparseRow& row, std::size_t i) const {
    return static_cast<std::size_t>(row.columns[i]) * factors_.rank;
  }

  void add_multiple(double* sums, double factor, const double* values) const {
    for (std::size_t g = 0; g < factors_.rank; ++g) sums[g] += factor * values[g];
  }

  double add_slopes(const SparseRow& shares, const SparseRow& counts) {
    std::fill(pooled_.begin(), pooled_.end(), 0.0);
    std::fill(slope_.begin(), slope_.end(), 0.0);
    for (std::size_t i = 0; i < shares.size(); ++i)
      add_multiple(pooled_.data(), shares.values[i], &factors_.memberships[start(shares, i)]);
    double loss = 0;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      const double* const chances = &factors_.groups[start(counts, i)];
      const double chance = std::inner_product(pooled_.begin(), pooled_.end(), chances, 0.0);
      loss -= counts.values[i] * std::log(chance);
      add_multiple(slope_.data(), counts.values[i] / chance, chances);
      add_multiple(&by_group_[start(counts, i)], counts.values[i] / chance, pooled_.data());
    }
    for (std::size_t i = 0; i < shares.size(); ++i)
      add_multiple(&by_membership_[start(shares, i)], shares.values[i], slope_.data());
    return loss;
  }

  /// Takes the M step. A factor times its slope is the expected count of the rows it explains.
  void update() {
    const std::size_t rank = factors_.rank;
    std::vector<double> counts(rank, least_count);
    for (std::size_t first = 0; first < by_group_.size(); first += rank) {
      for (std::size_t g = 0; g < rank; ++g)
        counts[g] += factors_.groups[first + g] *= by_group_[first + g];
    }
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    const std::size_t classes = by_group_.size() / rank;
    const double imagined = prior_.per_class * static_cast<double>(classes);
    for (std::size_t first = 0; first < by_group_.size(); first += rank) {
      for (std::size_t g = 0; g < rank; ++g) {
        double& chance = factors_.groups[first + g];
        chance = (chance / counts[g] * total + prior_.per_class) / (total + imagined);
      }
    }
    for (std::size_t first = 0; first < by_membership_.size(); first += rank) {
      double* const row = &factors_.memberships[first];
      for (std::size_t g = 0; g < rank; ++g) row[g] *= by_membership_[first + g];
      add_multiple(row, prior_.per_representative / total, counts.data());
      const double sum = std::accumulate(row, row + rank, 0.0);
      for (std::size_t g = 0; g < rank; ++g) row[g] /= sum;
    }
  }

  static constexpr double least_count = 1e-100;

  SparseRows shares_;
  SparseRows counts_;
  Factors factors_;
  FactorPrior prior_;
  std::vector<double> by_membership_;
  std::vector<double> by_group_;
  std::vector<double> pooled_;
  std::vector<double> slope_;
};

}  // namespace dbl
