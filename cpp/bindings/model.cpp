#include <pybind11/native_enum.h>

#include "dbl/bounds/signed_votes.hpp"
#include "dbl/model/election.hpp"
#include "dbl/model/factors.hpp"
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
  return py::make_tuple(copied(election.labels), election.gap);
}

/// Returns the votes as shares of all weight, and the distance of the nearest voter of each.
py::tuple count_votes(const Members& members, std::size_t representatives, const Csr& labels,
                      std::size_t classes, const Array<double>& weights) {
  const Membership membership = membership_view(members);
  const SparseRows rows = view(labels);
  const Span<const double> row_weights = vector_view(weights);
  require(rows.size() == membership.rows && row_weights.size() == rows.size(),
          "the numbers of rows differ");
  const auto [votes, nearest] = released(1, [&](const Execution& execution) {
    const detail::Ballots ballots =
        detail::cast_ballots(membership, rows, classes, row_weights, representatives, execution);
    return std::pair(ballots.votes, detail::nearest_voters(ballots, membership, execution));
  });
  return py::make_tuple(copied(votes), copied(nearest));
}

Csr vote_winners(const Csr& votes, const Array<double>& nearest) {
  require(nearest.size() == std::get<2>(votes).size(), "the distances do not fit the votes");
  return copied(detail::winners(view(votes), vector_view(nearest)));
}

Array<std::int64_t> predict_classes(const Members& members, const LabelArrays& labels,
                                    std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix = labels_view(labels);
  auto result = uninitialized<std::int64_t>(membership.rows);
  std::int64_t* const out = result.mutable_data();
  released(threads,
           [&](const Execution& execution) { predict(membership, matrix, out, execution); });
  return result;
}

Array<double> predict_proba(const Members& members, const LabelArrays& labels,
                            std::size_t threads) {
  const Membership membership = membership_view(members);
  const LabelMatrix matrix = labels_view(labels);
  Array<double> result({membership.rows, matrix.classes});
  double* const out = result.mutable_data();
  released(threads, [&](const Execution& execution) {
    predict_probabilities(membership, matrix, out, execution);
  });
  return result;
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

Array<double> run_target_election(const Members& members, std::size_t representatives,
                                  const Array<double>& targets, const Array<double>& weights,
                                  TargetLoss loss, std::size_t threads) {
  const Membership membership = membership_view(members);
  const DenseRows<double> rows = view(targets);
  const Span<const double> row_weights = vector_view(weights);
  require(rows.size() == membership.rows && row_weights.size() == rows.size(),
          "the numbers of rows differ");
  Array<double> result({representatives, rows.columns});
  double* const out = result.mutable_data();
  released(threads, [&](const Execution& execution) {
    elect_targets(membership, representatives, rows, row_weights, loss, out, execution);
  });
  return result;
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
  Array<double> result({membership.rows, model.outputs()});
  double* const out = result.mutable_data();
  released(threads,
           [&](const Execution& execution) { predict_targets(membership, model, out, execution); });
  return result;
}

double factor_step(const Csr& shares, const Csr& counts, const py::object& memberships,
                   const py::object& groups, double per_representative, double per_class) {
  Array<double> left = exactly<double>(memberships);
  Array<double> right = exactly<double>(groups);
  require(view(left).columns == view(right).columns && view(shares).size() == view(counts).size(),
          "the factors or the rows do not fit together");
  const Factors factors{view(left).columns,
                        {left.mutable_data(), static_cast<std::size_t>(left.size())},
                        {right.mutable_data(), static_cast<std::size_t>(right.size())}};
  FactorFit fit(view(shares), view(counts), factors, {per_representative, per_class});
  return released(1, [&](const Execution& execution) { return fit.step(execution); });
}

Csr share_matrix(const Members& members) {
  const Membership membership = membership_view(members);
  return copied(
      released(1, [&](const Execution& execution) { return membership.matrix(execution); }));
}

Array<double> least_votes(const Csr& voters, const Csr& labels, std::size_t classes,
                          const Array<std::uint64_t>& signs, std::size_t threads) {
  const SparseRows by_representative = view(voters);
  const SparseRows rows = view(labels);
  const DenseRows<std::uint64_t> words = view(signs);
  require(words.size() == rows.size() && words.columns > 0, "the signs do not fit the rows");
  return copied(released(threads, [&](const Execution& execution) {
    return least_signed_votes(by_representative, rows, classes, words, execution);
  }));
}

}  // namespace

void bind_model(py::module_& module) {
  py::native_enum<Weights>(module, "Weights", "enum.Enum")
      .value("uniform", Weights::uniform)
      .value("distance", Weights::distance)
      .value("softmax", Weights::softmax)
      .finalize();
  py::native_enum<Loss>(module, "Loss", "enum.Enum")
      .value("absolute", Loss::absolute)
      .value("brier", Loss::brier)
      .value("log", Loss::log)
      .finalize();
  py::native_enum<TargetLoss>(module, "TargetLoss", "enum.Enum")
      .value("squared", TargetLoss::squared)
      .value("absolute", TargetLoss::absolute)
      .finalize();
  module.attr("election_tolerance") = election_tolerance;
  module.def("elect", &run_election);
  module.def("count_votes", &count_votes);
  module.def("winners", &vote_winners);
  module.def("predict", &predict_classes);
  module.def("predict_proba", &predict_proba);
  module.def("assess", &assess_rows);
  module.def("elect_targets", &run_target_election);
  module.def("predict_targets", &regress);
  module.def("factor_step", &factor_step);
  module.def("shares", &share_matrix);
  module.def("least_signed_votes", &least_votes);
}

}  // namespace dbl::bindings
