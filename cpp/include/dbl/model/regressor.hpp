// A k-NR regressor that is fitted in C++: a given parliament, and elected labels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "dbl/model/neighborhoods.hpp"
#include "dbl/model/regression.hpp"

namespace dbl {

/// Borrows the parliament's points, as an Index does. Immutable, so threads may share it.
template <class Searcher>
class Regressor {
 public:
  /// `targets` has a row for each of the `points`.
  template <class Metric, class Parliament, class Points>
  Regressor(const Metric& metric, const Parliament& parliament, const Points& points,
            const DenseRows<double>& targets, const Sharing& sharing = {},
            TargetLoss loss = TargetLoss::squared, const Execution& execution = {})
      : index_(metric, parliament, execution), sharing_(sharing) {
    detail::require(points.size() == targets.size() && targets.size() > 0 && targets.columns > 0,
                    "there must be points, and a row of targets for each");
    find_range(targets);
    const std::size_t size = index_.size();
    const std::size_t outputs = targets.columns;
    const std::vector<double> weights(points.size(), 1.0);
    const Neighborhoods near(index_, points, sharing, execution);
    const Neighborhoods everyone(points.size(), Sharing{1});  // all at one representative
    std::vector<double> elected((size + 1) * outputs);
    elect_targets(near.view(), size, targets, weights, loss, elected.data(), execution);
    elect_targets(everyone.view(), 1, targets, weights, loss, &elected[size * outputs], execution);
    const auto has_votes = [&](std::size_t i) { return !std::isnan(elected[i * outputs]); };
    std::vector<std::size_t> donors = detail::donors(metric, parliament, has_votes, execution);
    donors.push_back(size);
    for (const std::size_t donor : donors) {
      const double* const label = &elected[donor * outputs];
      labels_.insert(labels_.end(), label, label + outputs);
    }
  }

  TargetLabels labels() const {
    return {{labels_.data(), index_.size() + 1, lowest_.size()}, lowest_, highest_, {}};
  }

  /// A row-major array of queries x outputs.
  template <class Queries>
  std::vector<double> predict(const Queries& queries, const Execution& execution = {}) const {
    std::vector<double> result(queries.size() * lowest_.size());
    const Neighborhoods near(index_, queries, sharing_, execution);
    predict_targets(near.view(), labels(), result.data(), execution);
    return result;
  }

 private:
  void find_range(const DenseRows<double>& targets) {
    lowest_.assign(targets.columns, infinity);
    highest_.assign(targets.columns, -infinity);
    for (std::size_t row = 0; row < targets.size(); ++row) {
      for (std::size_t t = 0; t < targets.columns; ++t) {
        const double value = targets[row][t];
        detail::require(std::abs(value) <= 1e300, "targets must lie within 1e300 of zero");
        lowest_[t] = std::min(lowest_[t], value);
        highest_[t] = std::max(highest_[t], value);
      }
    }
  }

  Index<Searcher> index_;
  Sharing sharing_;
  std::vector<double> labels_;
  std::vector<double> lowest_;
  std::vector<double> highest_;
};

}  // namespace dbl
