// Serves a KNRClassifier, KNRRegressor or KNNClassifier that Python saved. Link with dbl::io.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "dbl/bounds/calibration.hpp"
#include "dbl/io/model_file.hpp"
#include "dbl/io/query.hpp"
#include "dbl/model/committee.hpp"

namespace dbl {

/// The model in a file, with the names of its classes. Immutable, so threads may share it, each
/// with a Server of its own. Its copies and its servers share the model, and keep it alive.
class SavedModel {
  /// What the servers share.
  struct Contents {
    Contents(const Record& record, const detail::Json& estimator) : model(model_of(record)) {
      const auto read = [&](const char* key, auto& list) {
        if (estimator.contains(key) && !estimator[key].is_null()) estimator[key].get_to(list);
        const std::size_t columns = std::visit([](auto& typed) { return typed.columns(); }, model);
        detail::require(list.empty() || list.size() == columns, "the columns do not fit the model");
      };
      read("column_names", schema.names);
      read("column_kinds", schema.kinds);
      if (auto* const single = std::get_if<Model>(&model)) single->settle();
    }

    static std::variant<Model, CommitteeModel> model_of(const Record& record) {
      if (record.has("committee")) return CommitteeModel(record);
      return Model(record, Execution{1, {}});
    }

    std::variant<Model, CommitteeModel> model;
    Schema schema;
    std::optional<Calibration> calibration;
    /// A regressor's scale is 1 if this has no misses. It borrows them from the record.
    LocalScale scale;
    Record scale_record;
  };

  template <class Use>
  auto visit(const Use& use) const {
    return std::visit(use, contents_->model);
  }

 public:
  /// Throws std::runtime_error, with the cause, if the file is absent, damaged or too new.
  explicit SavedModel(const std::filesystem::path& path) try {
    detail::ModelFile file(path);
    const bool is_wrapped = file.model().at("type") == "Certified";
    const detail::Json& estimator = is_wrapped ? file.model().at("estimator") : file.model();
    const auto type = estimator.at("type").get<std::string>();
    detail::require(type == "KNRClassifier" || type == "KNRRegressor" || type == "KNNClassifier",
                    "only k-NR and k-NN models can be served");
    // Certified narrows precomputed distances to its training rows before it passes them on.
    detail::require(!is_wrapped || file.model().at("columns").is_null(),
                    "save its estimator_ instead");
    const auto contents = std::make_shared<Contents>(file.predictor(estimator), estimator);
    contents_ = contents;
    read_calibration(file, estimator, *contents);
    if (type != "KNRRegressor") estimator.at("class_names").get_to(class_names_);
    detail::require(class_names_.size() == (is_classifier() ? outputs() : 0),
                    "the labels do not fit the classes");
    const auto radius = file.model().find("radius");
    if (radius != file.model().end() && !radius->is_null()) radius->get_to(radius_);
    detail::require(radius_ > 0, "the radius is not positive");
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot load " + path.string() + ": " + error.what());
  }

  bool is_classifier() const {
    return visit([](const auto& model) { return model.is_classifier(); });
  }
  /// Python's `classes_`, as UTF-8 text. A regressor has none.
  const std::vector<std::string>& class_names() const { return class_names_; }
  /// The number of classes, or of a regressor's outputs.
  std::size_t outputs() const {
    return visit([](const auto& model) { return model.outputs(); });
  }

  /// False where Python's model would refuse them, as after partial_fit or without a holdout.
  bool has_guarantees() const { return contents_->calibration.has_value(); }
  /// Gives the rules that a Server's guaranteed answers take, or throws std::logic_error.
  const Calibration& calibration() const {
    const std::optional<Calibration>& found = contents_->calibration;
    if (!found) throw std::logic_error("this model has no guarantees; in Python it says why");
    return *found;
  }

  /// The ends of an interval.
  struct Interval {
    double lower;
    double upper;
  };

  /// Answers one query at a time, on the calling thread. Its buffers grow to fit the queries, and
  /// after that it allocates nothing. A bad query throws std::invalid_argument.
  class Server {
   public:
    explicit Server(const SavedModel& saved)
        : contents_(saved.contents_),
          radius_(saved.is_classifier() ? infinity : saved.radius_),
          reader_(saved.visit(
              [&](const auto& model) { return detail::QueryReader(model, contents_->schema); })),
          cursor_(saved.visit([](const auto& model) -> Cursor {
            return typename std::decay_t<decltype(model)>::Cursor(model);
          })),
          values_(saved.outputs()),
          is_member_(saved.is_classifier() ? saved.outputs() : 0),
          members_(is_member_.size()),
          intervals_(saved.outputs() - is_member_.size()) {}

    /// Returns the place in class_names() of the most probable class.
    std::size_t classify(const Query& query) {
      const auto ask = [&](auto& cursor) { return cursor.classify(reader_.read(query)); };
      return static_cast<std::size_t>(std::visit(ask, cursor_));
    }

    /// Returns the class probabilities or the predicted outputs, valid until the next call.
    Span<const double> values(const Query& query) { return answer(query, {}); }

    /// Returns the places in class_names() of the prediction set, valid until the next call.
    Span<const std::size_t> predict_set(const Query& query, const Cutoffs& cutoffs) {
      cutoffs.mark_set(probabilities(query), is_member_.data());
      std::size_t size = 0;
      for (std::size_t label = 0; label < is_member_.size(); ++label)
        if (is_member_[label] != 0) members_[size++] = label;
      return {members_.data(), size};
    }

    bool is_confident(const Query& query, const ConfidenceRule& rule) {
      const Span<const double> chances = probabilities(query);
      return *std::max_element(chances.begin(), chances.end()) >= rule.threshold;
    }

    /// Returns an interval for each output, valid until the next call. They hold together.
    Span<const Interval> predict_interval(const Query& query, const Cutoffs& cutoffs) {
      if (intervals_.empty()) throw std::logic_error("a classifier has no intervals");
      double scale = 1;
      answer(query, {contents_->scale, contents_->scale.misses.empty() ? nullptr : &scale});
      const double reach = cutoffs.scores.at(0) * scale;
      for (std::size_t t = 0; t < values_.size(); ++t)
        intervals_[t] = {values_[t] - reach, values_[t] + reach};
      return intervals_;
    }

   private:
    using Cursor = std::variant<Model::Cursor, CommitteeModel::Cursor>;

    Span<const double> probabilities(const Query& query) {
      if (is_member_.empty()) throw std::logic_error("a regressor has no classes");
      return values(query);
    }

    Span<const double> answer(const Query& query, const Details& details) {
      std::visit([&](auto& cursor) { cursor.values(reader_.read(query), values_.data(), details); },
                 cursor_);
      if (radius_ < infinity) {
        double length = 0;
        for (const double value : values_) length = std::hypot(length, value);
        for (double& value : values_) value /= std::max(length / radius_, 1.0);
      }
      return values_;
    }

    std::shared_ptr<const Contents> contents_;
    double radius_;
    detail::QueryReader reader_;
    Cursor cursor_;
    std::vector<double> values_;
    std::vector<std::uint8_t> is_member_;
    std::vector<std::size_t> members_;
    std::vector<Interval> intervals_;
  };

 private:
  /// The calibration is that of the outermost estimator, and the scales are those of the inner one.
  void read_calibration(detail::ModelFile& file, const detail::Json& estimator,
                        Contents& contents) const {
    const detail::Json& outer = file.model();
    if (outer.value("calibration", detail::Json()).is_null() || !outer.at("fitted_by").is_null() ||
        outer.value("is_changed", false))
      return;
    const Calibration& read = contents.calibration.emplace(file.record(outer.at("calibration")));
    detail::require(read.classes() == (is_classifier() ? outputs() : 0),
                    "the calibration does not fit the classes");
    if (is_classifier() || estimator.at("reference").is_null()) return;
    const Record& scale = contents.scale_record = file.record(estimator["reference"].at("scale"));
    const Span<const double> misses = scale.vector<double>("misses", 1e-12, 1e12);
    detail::require(misses.size() == visit([](const auto& model) { return model.size(); }) + 1,
                    "the typical misses do not fit the parliament");
    contents.scale = {misses, scale.number("spread_gain", 0, largest_finite)};
  }

  std::shared_ptr<const Contents> contents_;
  std::vector<std::string> class_names_;
  double radius_ = infinity;  // a regressor's longer predictions are scaled back to this length
};

}  // namespace dbl
