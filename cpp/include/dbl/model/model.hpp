// A fitted model, h(x) = P(x) L, as Python's predict and SavedModel both hold it.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "dbl/model/embedding.hpp"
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
    in_batches(points, execution, [&](const Membership& batch, std::size_t first) {
      predict(batch, classes_, out + first, execution);
    });
  }

  /// Writes a row-major array of points x outputs(): class probabilities, or predicted outputs.
  void values(const AnyPoints& points, double* out, const Execution& execution = {}) const {
    in_batches(points, execution, [&](const Membership& batch, std::size_t first) {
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

    void values(const AnyPoints& point, double* out) {
      if (!classifier_) return regressor_.predict(locate(point), 0, out);
      classifier_->predict(locate(point), 0);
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

  /// Calls use(membership, first row) for each batch, so that memory follows the results.
  template <class Use>
  void in_batches(const AnyPoints& points, const Execution& execution, const Use& use) const {
    const std::size_t step = std::max<std::size_t>((1 << 21) / sharing_.k, 1024);
    Embedding::Scratch scratch;
    for (std::size_t first = 0; first < size_of(points); first += step) {
      const AnyPoints batch = slice_of(points, first, std::min(step, size_of(points) - first));
      use(Neighborhoods(index_, embedded(batch, scratch, execution), sharing_, execution).view(),
          first);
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
