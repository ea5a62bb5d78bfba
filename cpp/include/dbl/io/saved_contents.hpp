// All that prediction needs of a model file, checked against each other.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dbl/io/saved_map.hpp"
#include "dbl/io/saved_parliament.hpp"

namespace dbl::detail {

struct SavedContents {
  explicit SavedContents(const ModelFile& file) {
    const bool is_wrapped = file.model().at("type") == "Certified";
    const Json& model = is_wrapped ? file.model().at("estimator") : file.model();
    const auto type = model.at("type").get<std::string>();
    require(type == "KNRClassifier" || type == "KNRRegressor" || type == "KNNClassifier",
            "only k-NR and k-NN models can be served");
    read_geometry(file, model);
    // Certified narrows precomputed distances to its training rows before it passes them on.
    require(!is_wrapped || file.model().at("columns").is_null(), "save its estimator_ instead");
    type == "KNRRegressor" ? read_targets(file, model) : read_classes(file, model);
  }

  bool is_classifier() const { return !class_names.empty(); }
  std::size_t outputs() const { return is_classifier() ? class_names.size() : lowest.size(); }
  LabelMatrix class_labels() const {
    return {class_rows.view(), outputs(), holds_scores, factor.view()};
  }
  TargetLabels target_labels() const {
    return {target_rows.view(), lowest, highest, factor.view()};
  }

  std::optional<SavedMap> map;
  std::unique_ptr<SavedParliament> parliament;
  Sharing sharing;
  Matrix<double> factor;
  std::vector<std::string> class_names;
  SparseMatrix class_rows;
  bool holds_scores = false;
  Matrix<double> target_rows;
  std::vector<double> lowest;
  std::vector<double> highest;

 private:
  void read_geometry(const ModelFile& file, const Json& model) {
    const Json& node = model.at("geometry");
    const Json& columns = model.at("n_features_in");
    std::size_t width = columns.is_null() ? 0 : read_count(columns);
    if (!node.at("embedding").is_null())
      width = map.emplace(file, node.at("embedding"), width).rank();
    parliament = std::make_unique<SavedParliament>(file, node.at("metric"), node.at("points"),
                                                   width, read_count(node.at("k")));
    const auto weights = node.at("weights").get<std::string>();
    sharing = {read_count(node.at("k")), Weights::softmax, node.at("sharpness").get<double>()};
    if (weights != "softmax")
      sharing.weights = weights == "uniform" ? Weights::uniform : Weights::distance;
    require((weights == "softmax" || weights == "uniform" || weights == "distance") &&
                sharing.sharpness >= 0 && sharing.sharpness <= 1e30,
            "the weights or their sharpness is out of range");
  }

  void read_classes(const ModelFile& file, const Json& model) {
    const Json& node = model.at("labels");
    model.at("class_names").get_to(class_names);
    holds_scores = node.at("holds_scores").get<bool>();
    factor = file.matrix<double>(node.at("groups"), 0, 2);
    const std::size_t width = class_names.size() + factor.rows;
    class_rows = file.sparse(node.at("rows"), width, 0, 1e100);
    require(is_classifier() && class_rows.rows() == parliament->size() + 1 &&
                read_count(node.at("rows").at("n_columns")) == width &&
                (factor.rows == 0 || (factor.columns == outputs() && !holds_scores)),
            "the labels do not fit the parliament and the classes");
    for (std::size_t row = 0; row < class_rows.rows(); ++row) {
      const SparseRow own = class_rows.view()[row];
      require(!all_within(Span(own.values, own.size()), 0, 1e-100), "a label is empty");
    }
    for (std::size_t row = 0; row < factor.rows; ++row)
      require(!all_within(factor.view()[row], 0, 1e-100), "a group is empty");
  }

  void read_targets(const ModelFile& file, const Json& model) {
    const Json& node = model.at("labels");
    target_rows = file.matrix<double>(node.at("rows"));
    lowest = file.vector<double>(node.at("lowest"), -infinity);
    highest = file.vector<double>(node.at("highest"), -largest_finite, infinity);
    factor = file.matrix<double>(node.at("basis"));
    const std::size_t width = target_rows.columns;
    require(outputs() > 0 && target_rows.rows == parliament->size() + 1 &&
                (width == factor.rows || width == factor.rows + outputs()) &&
                (factor.rows == 0 || factor.columns == outputs()) &&
                std::equal(lowest.begin(), lowest.end(), highest.begin(), highest.end(),
                           std::less_equal<>()),
            "the labels do not fit the parliament and the outputs");
  }
};

}  // namespace dbl::detail
