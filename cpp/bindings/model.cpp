#include <pybind11/native_enum.h>

#include <vector>

#include "common.hpp"
#include "dbl/model/election.hpp"
#include "dbl/model/predict.hpp"

namespace dbl::bindings {
namespace {

/// Distances, representatives and the weighting.
using Members = std::tuple<Array<double>, Array<std::int64_t>, Weights>;

Membership membership_view(const Members& members) {
  const DenseRows<double> distances = view(std::get<0>(members));
  const DenseRows<std::int64_t> indices = view(std::get<1>(members));
  require(distances.rows == indices.rows && distances.columns == indices.columns &&
              distances.columns > 0,
          "the distances and indices do not fit together");
  return {distances.values, indices.values, distances.rows, distances.columns,
          std::get<2>(members)};
}

template <class T>
Array<T> copied(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

template <class T>
Array<T> uninitialized(std::size_t size) {
  return Array<T>(static_cast<py::ssize_t>(size));
}

py::tuple run_election(const Members& members, std::size_t representatives, const Csr& labels,
                       std::size_t classes, const Array<double>& weights, Loss loss,
                       std::size_t threads) {
  const Membership membership = membership_view(members);
  const SparseRows rows = view(labels);
  const Span<const double> row_weights = vector_view(weights);
  require(rows.size() == membership.rows && row_weights.size() == rows.size(),
          "the numbers of rows differ");
  const Election election = released(threads, [&](const Execution& execution) {
    return elect(membership, representatives, rows, classes, row_weights, loss, execution);
  });
  const SparseMatrix& won = election.labels;
  return py::make_tuple(Csr{copied(won.offsets), copied(won.columns), copied(won.values)},
                        election.gap);
}

Array<std::int64_t> predict_classes(const Members& members, const Csr& labels, std::size_t classes,
                                    std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix{view(labels), classes};
  auto result = uninitialized<std::int64_t>(membership.rows);
  std::int64_t* const out = result.mutable_data();
  released(threads,
           [&](const Execution& execution) { predict(membership, matrix, out, execution); });
  return result;
}

Array<double> predict_proba(const Members& members, const Csr& labels, std::size_t classes,
                            std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix{view(labels), classes};
  Array<double> result({membership.rows, classes});
  double* const out = result.mutable_data();
  released(threads, [&](const Execution& execution) {
    predict_probabilities(membership, matrix, out, execution);
  });
  return result;
}

py::tuple assess_rows(const Members& members, const Csr& labels, std::size_t classes,
                      const Csr& truth, std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix{view(labels), classes};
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

}  // namespace

void bind_model(py::module_& module) {
  py::native_enum<Weights>(module, "Weights", "enum.Enum")
      .value("uniform", Weights::uniform)
      .value("distance", Weights::distance)
      .finalize();
  py::native_enum<Loss>(module, "Loss", "enum.Enum")
      .value("absolute", Loss::absolute)
      .value("brier", Loss::brier)
      .value("log", Loss::log)
      .finalize();
  module.attr("election_tolerance") = election_tolerance;
  module.def("elect", &run_election);
  module.def("predict", &predict_classes);
  module.def("predict_proba", &predict_proba);
  module.def("assess", &assess_rows);
}

}  // namespace dbl::bindings
