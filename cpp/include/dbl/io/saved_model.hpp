// Serves a KNRClassifier, KNRRegressor or KNNClassifier that Python saved. Link with dbl::io.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "dbl/io/model_file.hpp"
#include "dbl/io/query.hpp"

namespace dbl {

/// The Model in a file, with the names of its classes. Immutable, so threads may share it, each
/// with a Server of its own. Its copies and its servers share the Model, and keep it alive.
class SavedModel {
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
    model_ = std::make_shared<Model>(file.predictor(estimator), Execution{1, {}});
    if (type != "KNRRegressor") estimator.at("class_names").get_to(class_names_);
    detail::require(class_names_.size() == (is_classifier() ? outputs() : 0),
                    "the labels do not fit the classes");
    const auto radius = file.model().find("radius");
    if (radius != file.model().end() && !radius->is_null()) radius->get_to(radius_);
    detail::require(radius_ > 0, "the radius is not positive");
    model_->settle();
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot load " + path.string() + ": " + error.what());
  }

  bool is_classifier() const { return model_->is_classifier(); }
  /// Python's `classes_`, as UTF-8 text. A regressor has none.
  const std::vector<std::string>& class_names() const { return class_names_; }
  /// The number of classes, or of a regressor's outputs.
  std::size_t outputs() const { return model_->outputs(); }

  /// Answers one query at a time, on the calling thread. Its buffers grow to fit the queries, and
  /// after that it allocates nothing. A bad query throws std::invalid_argument.
  class Server {
   public:
    explicit Server(const SavedModel& saved)
        : model_(saved.model_),
          radius_(saved.radius_),
          reader_(*model_),
          cursor_(*model_),
          values_(model_->outputs()) {}

    /// Returns the place in class_names() of the most probable class.
    std::size_t classify(const Query& query) {
      return static_cast<std::size_t>(cursor_.classify(reader_.read(query)));
    }

    /// Returns the class probabilities or the predicted outputs, valid until the next call.
    Span<const double> values(const Query& query) {
      cursor_.values(reader_.read(query), values_.data());
      if (radius_ < infinity && !model_->is_classifier()) {
        double length = 0;
        for (const double value : values_) length = std::hypot(length, value);
        for (double& value : values_) value /= std::max(length / radius_, 1.0);
      }
      return values_;
    }

   private:
    std::shared_ptr<const Model> model_;
    double radius_;
    detail::QueryReader reader_;
    Model::Cursor cursor_;
    std::vector<double> values_;
  };

 private:
  std::shared_ptr<Model> model_;
  std::vector<std::string> class_names_;
  double radius_ = infinity;  // a regressor's longer predictions are scaled back to this length
};

}  // namespace dbl
