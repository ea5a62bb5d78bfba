#include <pybind11/native_enum.h>

#include "dbl/model/predict.hpp"
#include "dbl/model/regression.hpp"
#include "members.hpp"

namespace dbl::bindings {
namespace {

/// The rows, the number of classes, whether the rows hold scores, and the groups.
using LabelArrays = std::tuple<Csr, std::size_t, bool, Array<double>>;

LabelMatrix labels_view(const LabelArrays& labels) {
  const auto& [rows, classes, holds_scores, groups] = labels;
  require(groups.size() == 0 || view(groups).columns == classes, "the groups do not fit");
  return {view(rows), classes, holds_scores, view(groups)};
}

Array<std::int64_t> predict_classes(const Members& members, const LabelArrays& labels,
                                    std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix = labels_view(labels);
  return filled<std::int64_t>({membership.rows}, threads,
                              [&](std::int64_t* out, const Execution& execution) {
                                predict(membership, matrix, out, execution);
                              });
}

Array<double> predict_proba(const Members& members, const LabelArrays& labels,
                            std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix = labels_view(labels);
  return filled<double>({membership.rows, matrix.classes}, threads,
                        [&](double* out, const Execution& execution) {
                          predict_probabilities(membership, matrix, out, execution);
                        });
}

py::tuple assess_rows(const Members& members, const LabelArrays& labels, const Csr& truth,
                      std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix = labels_view(labels);
  const SparseRows rows = view(truth);
  require(rows.size() == membership.rows, "the numbers of rows differ");
  auto predicted = uninitialized<std::int64_t>(rows.size());
  auto norms = uninitialized<double>(rows.size());
  auto probabilities = uninitialized<double>(static_cast<std::size_t>(rows.offsets[rows.size()]));
  std::int64_t* const predicted_out = predicted.mutable_data();
  double* const norms_out = norms.mutable_data();
  double* const probabilities_out = probabilities.mutable_data();
  released(threads, [&](const Execution& execution) {
    assess(membership, matrix, rows, predicted_out, norms_out, probabilities_out, execution);
  });
  return py::make_tuple(predicted, norms, probabilities);
}

/// The rows, the lowest and the highest value of each output, and the basis.
using TargetArrays = std::tuple<Array<double>, Array<double>, Array<double>, Array<double>>;

Array<double> regress(const Members& members, const TargetArrays& labels, std::size_t threads) {
  const Membership membership = membership_view(members);
  const auto& [rows, lowest, highest, basis] = labels;
  const TargetLabels model{view(rows), vector_view(lowest), vector_view(highest), view(basis)};
  const std::size_t rest = model.rows.columns - model.basis.size();
  require(model.highest.size() == model.outputs() && (rest == 0 || rest == model.outputs()) &&
              (basis.size() == 0 || model.basis.columns == model.outputs()),
          "the parts of the labels do not fit together");
  return filled<double>({membership.rows, model.outputs()}, threads,
                        [&](double* out, const Execution& execution) {
                          predict_targets(membership, model, out, execution);
                        });
}

Csr share_matrix(const Members& members) {
  const Membership membership = membership_view(members);
  return copied(
      released(1, [&](const Execution& execution) { return membership.matrix(execution); }));
}

}  // namespace

void bind_model(py::module_& module) {
  py::native_enum<Weights>(module, "Weights", "enum.Enum")
      .value("uniform", Weights::uniform)
      .value("distance", Weights::distance)
      .value("softmax", Weights::softmax)
      .finalize();
  module.def("predict", &predict_classes);
  module.def("predict_proba", &predict_proba);
  module.def("assess", &assess_rows);
  module.def("predict_targets", &regress);
  module.def("shares", &share_matrix);
}

}  // namespace dbl::bindings
