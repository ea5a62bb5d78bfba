// A k-NR classifier that is fitted in C++: a given parliament, and elected labels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/model/election.hpp"
#include "dbl/model/neighborhoods.hpp"
#include "dbl/model/predict.hpp"

namespace dbl {

/// Borrows the parliament's points, as an Index does. Immutable, so threads may share it.
template <class Searcher>
class Classifier {
 public:
  /// `classes` has a number from 0 for each of the `points`.
  template <class Metric, class Parliament, class Points, class Classes>
  Classifier(const Metric& metric, const Parliament& parliament, const Points& points,
             const Classes& classes, const Sharing& sharing = {}, Loss loss = Loss::brier,
             const Execution& execution = {})
      : index_(metric, parliament, execution), sharing_(sharing) {
    detail::require(points.size() == classes.size(), "the numbers of rows differ");
    SparseMatrix truth;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      const auto label = static_cast<std::int64_t>(classes[i]);
      detail::require(label >= 0 && label < static_cast<std::int64_t>(max_points),
                      "a class is a number from 0 to 2^31 - 2");
      classes_ = std::max(classes_, static_cast<std::size_t>(label) + 1);
      truth.append(label, 1);
      truth.end_row();
    }
    const Neighborhoods near(index_, points, sharing, execution);
    const std::vector<double> weights(points.size(), 1.0);
    const SparseMatrix elected =
        elect(near.view(), index_.size(), truth.view(), classes_, weights, loss, execution).labels;
    const auto has_votes = [&](std::size_t i) { return elected.end(i) > elected.begin(i); };
    complete(elected, detail::donors(metric, parliament, has_votes, execution), truth, loss);
  }

  LabelMatrix labels() const { return {labels_.view(), classes_, false, {}}; }

  template <class Queries>
  std::vector<std::int64_t> predict(const Queries& queries, const Execution& execution = {}) const {
    std::vector<std::int64_t> classes(queries.size());
    const Neighborhoods near(index_, queries, sharing_, execution);
    dbl::predict(near.view(), labels(), classes.data(), execution);
    return classes;
  }

  /// A row-major array of queries x labels().classes.
  template <class Queries>
  std::vector<double> probabilities(const Queries& queries, const Execution& execution = {}) const {
    std::vector<double> result(queries.size() * classes_);
    const Neighborhoods near(index_, queries, sharing_, execution);
    predict_probabilities(near.view(), labels(), result.data(), execution);
    return result;
  }

 private:
  void complete(const SparseMatrix& elected, const std::vector<std::size_t>& donors,
                const SparseMatrix& truth, Loss loss) {
    detail::RowSum sum(classes_);
    for (const std::int64_t label : truth.columns) sum.add(label, 1);
    SparseMatrix frequencies;
    sum.move_to(frequencies);
    for (double& value : frequencies.values) value /= static_cast<double>(truth.rows());
    SparseRow isolated = frequencies.view()[0];
    const double one = 1;
    if (loss == Loss::absolute) {
      const double* const most =
          std::max_element(isolated.values, isolated.values + isolated.size());
      isolated = {isolated.columns + (most - isolated.values), &one, 1};
    }
    for (const std::size_t donor : donors)
      labels_.append_row(donor < elected.rows() ? elected.view()[donor] : isolated);
    labels_.append_row(frequencies.view()[0]);
  }

  Index<Searcher> index_;
  Sharing sharing_;
  std::size_t classes_ = 0;
  SparseMatrix labels_;
};

}  // namespace dbl
