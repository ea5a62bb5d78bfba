// Serves a KNRClassifier, KNRRegressor or KNNClassifier that Python saved. Link with dbl::io.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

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
    contents_ = std::make_shared<const Contents>(file.predictor(estimator), estimator);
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
          values_(saved.outputs()) {}

    /// Returns the place in class_names() of the most probable class.
    std::size_t classify(const Query& query) {
      const auto ask = [&](auto& cursor) { return cursor.classify(reader_.read(query)); };
      return static_cast<std::size_t>(std::visit(ask, cursor_));
    }

    /// Returns the class probabilities or the predicted outputs, valid until the next call.
    Span<const double> values(const Query& query) {
      std::visit([&](auto& cursor) { cursor.values(reader_.read(query), values_.data()); },
                 cursor_);
      if (radius_ < infinity) {
        double length = 0;
        for (const double value : values_) length = std::hypot(length, value);
        for (double& value : values_) value /= std::max(length / radius_, 1.0);
      }
      return values_;
    }

   private:
    using Cursor = std::variant<Model::Cursor, CommitteeModel::Cursor>;

    std::shared_ptr<const Contents> contents_;
    double radius_;
    detail::QueryReader reader_;
    Cursor cursor_;
    std::vector<double> values_;
  };

 private:
  std::shared_ptr<const Contents> contents_;
  std::vector<std::string> class_names_;
  double radius_ = infinity;  // a regressor's longer predictions are scaled back to this length
};

}  // namespace dbl
