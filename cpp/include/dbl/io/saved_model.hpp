// Serves a KNRClassifier, KNRRegressor or KNNClassifier that Python saved. Link with dbl::io.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "dbl/io/saved_contents.hpp"

namespace dbl {

/// Immutable, so threads may share it, each with a Server of its own. Its copies and its servers
/// share its memory, and keep it alive.
class SavedModel {
 public:
  /// Throws std::runtime_error, with the cause, if the file is absent, damaged or too new.
  explicit SavedModel(const std::filesystem::path& path) {
    try {
      contents_ = std::make_shared<detail::SavedContents>(detail::ModelFile(path));
    } catch (const std::exception& error) {
      throw std::runtime_error("cannot load " + path.string() + ": " + error.what());
    }
  }

  bool is_classifier() const { return contents_->is_classifier(); }
  /// Python's `classes_`, as UTF-8 text. A regressor has none.
  const std::vector<std::string>& class_names() const { return contents_->class_names; }
  /// The number of classes, or of a regressor's outputs.
  std::size_t outputs() const { return contents_->outputs(); }

  /// Answers one query at a time, on the calling thread. Its buffers grow to fit the queries, and
  /// after that it allocates nothing. A bad query throws std::invalid_argument.
  class Server {
   public:
    explicit Server(const SavedModel& model)
        : model_(model.contents_),
          locate_(model_->parliament->locator()),
          near_(1, model_->sharing),
          values_(model_->outputs()) {
      if (const auto& map = model_->map) map_.emplace(*map);
      if (model_->is_classifier()) {
        classifier_.emplace(model_->class_labels(), model_->sharing.k);
      } else {
        regressor_.emplace(model_->target_labels(), model_->sharing.k);
      }
    }

    // A copy would share the search's scratch.
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    Server(Server&&) = default;
    Server& operator=(Server&&) = default;
    ~Server() = default;

    /// Returns the place in class_names() of the most probable class.
    std::size_t classify(const Query& query) {
      if (!classifier_) throw std::logic_error("a regressor has no classes");
      return static_cast<std::size_t>(classifier_->predict(locate(query), 0));
    }

    /// Returns the class probabilities or the predicted outputs, valid until the next call.
    Span<const double> values(const Query& query) {
      if (regressor_) regressor_->predict(locate(query), 0, values_.data());
      if (classifier_) {
        classifier_->predict(locate(query), 0);
        classifier_->write_probabilities(values_);
      }
      return values_;
    }

   private:
    Membership locate(const Query& query) {
      locate_(map_ ? Query(map_->apply(query)) : query, near_.distances.data(),
              near_.representatives.data());
      // Distances that overflow would all tie, and the lowest index would win.
      detail::require(near_.distances.back() < infinity || model_->parliament->can_be_infinite(),
                      "a distance is too large for float64; rescale the data");
      return near_.view();
    }

    std::shared_ptr<const detail::SavedContents> model_;
    detail::Locator locate_;
    Neighborhoods near_;
    std::vector<double> values_;
    std::optional<detail::SavedMap::Worker> map_;
    std::optional<Predictor> classifier_;
    std::optional<TargetPredictor> regressor_;
  };

 private:
  std::shared_ptr<const detail::SavedContents> contents_;
};

}  // namespace dbl
