// Serves a KNRClassifier, KNRRegressor or KNNClassifier that Python saved. Link with dbl::io.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "dbl/io/saved_map.hpp"
#include "dbl/io/saved_parliament.hpp"

namespace dbl {

/// Owns all its memory. Immutable, so threads may share it, each with a Server of its own.
class SavedModel {
 public:
  /// Throws std::runtime_error, with the cause, if the file is absent, damaged or too new.
  explicit SavedModel(const std::filesystem::path& path) {
    try {
      const detail::ModelFile file(path);
      const auto type = file.model().at("type").get<std::string>();
      detail::require(type == "KNRClassifier" || type == "KNRRegressor" || type == "KNNClassifier",
                      "only k-NR and k-NN models can be served");
      read_geometry(file);
      type == "KNRRegressor" ? read_targets(file) : read_classes(file);
    } catch (const std::exception& error) {
      throw std::runtime_error("cannot load " + path.string() + ": " + error.what());
    }
  }

  bool is_classifier() const { return !class_names_.empty(); }
  /// Python's `classes_`, as UTF-8 text. A regressor has none.
  const std::vector<std::string>& class_names() const { return class_names_; }
  /// The number of classes, or of a regressor's outputs.
  std::size_t outputs() const { return is_classifier() ? class_names_.size() : lowest_.size(); }

  /// Answers one query at a time, on the calling thread. Its buffers grow to fit the queries, and
  /// after that it allocates nothing. A bad query throws std::invalid_argument. The model outlives
  /// it.
  class Server {
   public:
    explicit Server(const SavedModel& model)
        : model_(&model),
          locate_(model.parliament_->locator(model.sharing_.k)),
          near_(1, model.sharing_),
          values_(model.outputs()) {
      if (model.map_) map_.emplace(*model.map_);
      if (model.is_classifier()) {
        classifier_.emplace(LabelMatrix{model.class_rows_.view(), model.outputs(),
                                        model.holds_scores_, model.factor_.view()},
                            model.sharing_.k);
      } else {
        regressor_.emplace(TargetLabels{model.target_rows_.view(), model.lowest_, model.highest_,
                                        model.factor_.view()},
                           model.sharing_.k);
      }
    }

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
      detail::require(near_.distances.back() < infinity || model_->parliament_->can_be_infinite(),
                      "a distance is too large for float64; rescale the data");
      return near_.view();
    }

    const SavedModel* model_;
    detail::Locator locate_;
    Neighborhoods near_;
    std::vector<double> values_;
    std::optional<detail::SavedMap::Worker> map_;
    std::optional<Predictor> classifier_;
    std::optional<TargetPredictor> regressor_;
  };

 private:
  void read_geometry(const detail::ModelFile& file) {
    const detail::Json& node = file.model().at("geometry");
    const detail::Json& columns = file.model().at("n_features_in");
    std::size_t width = columns.is_null() ? 0 : detail::read_count(columns);
    if (!node.at("embedding").is_null())
      width = map_.emplace(file, node.at("embedding"), width).rank();
    parliament_ = std::make_unique<detail::SavedParliament>(file, node.at("metric"),
                                                            node.at("points"), width);
    const auto weights = node.at("weights").get<std::string>();
    sharing_ = {detail::read_count(node.at("k")), Weights::softmax,
                node.at("sharpness").get<double>()};
    if (weights != "softmax")
      sharing_.weights = weights == "uniform" ? Weights::uniform : Weights::distance;
    detail::require((weights == "softmax" || weights == "uniform" || weights == "distance") &&
                        sharing_.k > 0 && sharing_.k <= parliament_->size() &&
                        sharing_.sharpness >= 0 && sharing_.sharpness <= 1e30,
                    "k, the weights or their sharpness is out of range");
  }

  void read_classes(const detail::ModelFile& file) {
    const detail::Json& node = file.model().at("labels");
    file.model().at("class_names").get_to(class_names_);
    holds_scores_ = node.at("holds_scores").get<bool>();
    factor_ = file.matrix<double>(node.at("groups"), 0, 2);
    const std::size_t width = class_names_.size() + factor_.rows;
    class_rows_ = file.sparse(node.at("rows"), width, 0, 1e100);
    detail::require(is_classifier() && class_rows_.rows() == parliament_->size() + 1 &&
                        detail::read_count(node.at("rows").at("n_columns")) == width &&
                        (factor_.rows == 0 || (factor_.columns == outputs() && !holds_scores_)),
                    "the labels do not fit the parliament and the classes");
    for (std::size_t row = 0; row < class_rows_.rows(); ++row) {
      const SparseRow own = class_rows_.view()[row];
      detail::require(!detail::all_within(Span(own.values, own.size()), 0, 1e-100),
                      "a label is empty");
    }
    for (std::size_t row = 0; row < factor_.rows; ++row)
      detail::require(!detail::all_within(factor_.view()[row], 0, 1e-100), "a group is empty");
  }

  void read_targets(const detail::ModelFile& file) {
    const detail::Json& node = file.model().at("labels");
    target_rows_ = file.matrix<double>(node.at("rows"));
    lowest_ = file.vector<double>(node.at("lowest"), -infinity);
    highest_ = file.vector<double>(node.at("highest"), -largest_finite, infinity);
    factor_ = file.matrix<double>(node.at("basis"));
    const std::size_t width = target_rows_.columns;
    detail::require(outputs() > 0 && target_rows_.rows == parliament_->size() + 1 &&
                        (width == factor_.rows || width == factor_.rows + outputs()) &&
                        (factor_.rows == 0 || factor_.columns == outputs()) &&
                        std::equal(lowest_.begin(), lowest_.end(), highest_.begin(), highest_.end(),
                                   std::less_equal<>()),
                    "the labels do not fit the parliament and the outputs");
  }

  std::optional<detail::SavedMap> map_;
  std::unique_ptr<detail::SavedParliament> parliament_;
  Sharing sharing_;
  detail::Matrix<double> factor_;
  std::vector<std::string> class_names_;
  SparseMatrix class_rows_;
  bool holds_scores_ = false;
  detail::Matrix<double> target_rows_;
  std::vector<double> lowest_;
  std::vector<double> highest_;
};

}  // namespace dbl
