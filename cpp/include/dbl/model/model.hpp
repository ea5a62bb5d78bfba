// A fitted model, h(x) = P(x) L, as Python's predict and SavedModel both hold it.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "dbl/model/details.hpp"
#include "dbl/model/records.hpp"
#include "dbl/search/any_index.hpp"

namespace dbl {

/// The representatives in a model's record, checked against its metric but not yet indexed.
struct Parliament {
  explicit Parliament(const Record& model) : points(detail::read_points(model.child("points"))) {
    columns = columns_of(points, model.is_null("n_columns") ? 0 : model.count("n_columns"));
    if (std::holds_alternative<SparseRows>(points))
      columns = model.child("points").count("n_columns");
    searchers = searchers_for(model.child("metric"), points, columns);
    detail::require_finite(model.child("points"), points, searchers.allows_gaps);
    searchers.check(points);
  }

  AnyPoints points;
  std::size_t columns = 0;
  Searchers searchers;
};

/// A learned map or none, an index of the representatives, a rule for sharing and the labels.
///
/// Its record is the section `predictor` of docs/model-files.md. A faulty one is refused with
/// std::invalid_argument. Queries are trusted, as by an Index. Threads may share a model.
class Model {
 public:
  explicit Model(const Record& record, const Execution& execution = {})
      : Model(record, index_of(Parliament(record), execution)) {}

  /// Takes an index that is already built in place of the record's `metric` and `points`.
  Model(const Record& record, AnyIndex index)
      : record_(record),
        index_(std::move(index)),
        sharing_(detail::read_sharing(record)),
        columns_(record.is_null("n_columns") ? 0 : record.count("n_columns")) {
    record.require(sharing_.k <= index_.size(), "k is above the number of representatives");
    if (!record.is_null("embedding")) embedding_.emplace(record.child("embedding"), columns_);
    record.require(!embedding_ || columns_ > 0, "a learned metric needs rows");
    record.require(index_.columns() == (embedding_ ? embedding_->rank() : columns_),
                   "the points do not have the model's columns");
    const Record labels = record.child("labels");
    if (labels.text("type") == "classes") {
      classes_ = detail::read_class_labels(labels);
    } else {
      targets_ = detail::read_target_labels(labels);
    }
    record.require(classes_.rows.size() + targets_.rows.size() == index_.size() + 1,
                   "the labels do not fit the parliament");
  }

  const Record& record() const { return record_; }
  /// The number of representatives.
  std::size_t size() const { return index_.size(); }
  bool is_classifier() const { return classes_.classes > 0; }
  /// The number of classes, or of a regressor's outputs.
  std::size_t outputs() const { return is_classifier() ? classes_.classes : targets_.outputs(); }
  /// The width of a query, or 0 if it is not a row.
  std::size_t columns() const { return columns_; }
  /// Whether a query may hold NaN.
  bool allows_gaps() const { return embedding_ || index_.allows_gaps(); }
  /// Prepares for cursors, as AnyIndex::settle() does.
  void settle() { index_.settle(sharing_.k); }

  /// Writes the most probable class of each point.
  void classify(const AnyPoints& points, std::int64_t* out, const Execution& execution = {}) const {
    require_classes();
    in_batches(points, execution, {}, [&](const Membership& batch, std::size_t first) {
      predict(batch, classes_, out + first, execution);
    });
  }

  /// Writes a row-major array of points x outputs(): class probabilities, or predicted outputs.
  void values(const AnyPoints& points, double* out, const Execution& execution = {},
              const Details& details = {}) const {
    details.require_fit(size(), sharing_.k);
    in_batches(points, execution, details, [&](const Membership& batch, std::size_t first) {
      is_classifier() ? predict_probabilities(batch, classes_, out + first * outputs(), execution)
                      : predict_targets(batch, targets_, out + first * outputs(), execution);
    });
  }

  /// The same for sets of one point, on the calling thread. Once its buffers have grown it
  /// allocates nothing. The model outlives it.
  class Cursor {
   public:
    explicit Cursor(const Model& model)
        : model_(&model),
          search_(model.index_.cursor(model.sharing_.k)),
          near_(1, model.sharing_),
          shares_(model.sharing_.k),
          regressor_(model.targets_, model.sharing_.k) {
      if (model.is_classifier()) classifier_.emplace(model.classes_, model.sharing_.k);
    }
    // A copy would share the search's scratch.
    Cursor(Cursor&&) = default;
    Cursor& operator=(Cursor&&) = default;

    std::int64_t classify(const AnyPoints& point) {
      model_->require_classes();
      return classifier_->predict(locate(point), 0);  // NOLINT(bugprone-unchecked-optional-access)
    }

    void values(const AnyPoints& point, double* out, const Details& details = {}) {
      details.require_fit(model_->size(), shares_.size());
      const Membership near = locate(point);
      details.copy_from(scratch_, 1);
      model_->describe(near, 0, details, shares_.data());
      if (!classifier_) return regressor_.predict(near, 0, out);
      classifier_->predict(near, 0);
      classifier_->write_probabilities({out, model_->outputs()});
    }

   private:
    Membership locate(const AnyPoints& point) {
      search_(model_->embedded(point, scratch_, {1, {}}), near_.distances.data(),
              near_.representatives.data());
      return near_.view();
    }

    const Model* model_;
    AnySearcher::Cursor search_;
    Embedding::Scratch scratch_;
    Neighborhoods near_;
    std::vector<double> shares_;
    TargetPredictor regressor_;
    std::optional<Predictor> classifier_;
  };

 private:
  static AnyIndex index_of(const Parliament& parliament, const Execution& execution) {
    return {parliament.searchers, parliament.points, parliament.columns, "auto", execution};
  }

  void require_classes() const {
    if (!is_classifier()) throw std::logic_error("a regressor has no classes");
  }

  AnyPoints embedded(const AnyPoints& points, Embedding::Scratch& scratch,
                     const Execution& execution) const {
    return embedding_ ? AnyPoints(embedding_->apply(points, scratch, execution)) : points;
  }

  /// Writes the details that follow from a row's membership. `shares` is room for k numbers.
  void describe(const Membership& near, std::size_t row, const Details& details,
                double* shares) const {
    if (details.scales == nullptr && details.k == 0) return;
    const std::size_t count = near.shares(row, shares);
    for (std::size_t rank = 0, at = row * details.k; rank < details.k; ++rank, ++at) {
      details.representatives[at] = near.representatives[row * near.k + rank];
      details.distances[at] = near.distance(row, rank);
      details.shares[at] = rank < count ? shares[rank] : 0;
    }
    if (details.scales == nullptr) return;
    double sum = count == 0 ? details.scale.misses.end()[-1] : 0;
    for (std::size_t rank = 0; rank < count; ++rank)
      sum += detail::unfused(shares[rank] * details.scale.misses[near.representative(row, rank)]);
    details.scales[row] = sum + spread(near, row, {shares, count}, details.scale.spread_gain);
  }

  /// Returns `gain` times the deviation of a regressor's labels under a row's shares.
  double spread(const Membership& near, std::size_t row, Span<const double> shares,
                double gain) const {
    double variance = 0;
    for (std::size_t t = 0; t < targets_.rows.columns && gain > 0; ++t) {
      const auto label = [&](std::size_t rank) {
        return targets_.rows[near.representative(row, rank)][t];
      };
      double mean = 0;
      for (std::size_t rank = 1; rank < shares.size(); ++rank) {
        const double offset = std::clamp(gain * (label(rank) - label(0)), -1e12, 1e12);
        mean += detail::unfused(shares[rank] * offset);
        variance += detail::unfused(shares[rank] * offset * offset);
      }
      variance -= detail::unfused(mean * mean);
    }
    return std::sqrt(std::max(variance, 0.0));
  }

  /// Calls use(membership, first row) for each batch, so that memory follows the results.
  template <class Use>
  void in_batches(const AnyPoints& points, const Execution& execution, const Details& details,
                  const Use& use) const {
    const std::size_t step = std::max<std::size_t>((1 << 21) / sharing_.k, 1024);
    Embedding::Scratch scratch;
    for (std::size_t first = 0; first < size_of(points); first += step) {
      const AnyPoints batch = slice_of(points, first, std::min(step, size_of(points) - first));
      const Neighborhoods near(index_, embedded(batch, scratch, execution), sharing_, execution);
      const Membership membership = near.view();
      use(membership, first);
      const Details wanted = details.from(first);
      wanted.copy_from(scratch, membership.rows);
      if (wanted.scales == nullptr && wanted.k == 0) continue;
      parallel_blocks(
          execution, membership.rows, 1024, [&] { return std::vector<double>(sharing_.k); },
          [&](std::vector<double>& shares, std::size_t begin, std::size_t end) {
            for (std::size_t row = begin; row < end; ++row)
              describe(membership, row, wanted, shares.data());
          });
    }
  }

  Record record_;
  AnyIndex index_;
  Sharing sharing_;
  std::size_t columns_;
  std::optional<Embedding> embedding_;
  // One of these two is empty.
  LabelMatrix classes_;
  TargetLabels targets_;
};

}  // namespace dbl
