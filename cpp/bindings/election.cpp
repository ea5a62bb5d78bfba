// The steps that fit labels: elections, factors, and the signed votes of the Monte Carlo bound.
#include "dbl/model/election.hpp"

#include <pybind11/native_enum.h>

#include <optional>

#include "dbl/bounds/signed_votes.hpp"
#include "dbl/model/factors.hpp"
#include "dbl/model/regression.hpp"
#include "members.hpp"

namespace dbl::bindings {
namespace {

Span<const double> weights_of(const Membership& membership, std::size_t labelled_rows,
                              const Array<double>& weights) {
  require(labelled_rows == membership.rows && extent(weights, 0) == labelled_rows,
          "the numbers of rows differ");
  return vector_view(weights);
}

std::vector<double> owned(const Array<double>& values) {
  return {values.data(), values.data() + values.size()};
}

SparseMatrix owned(const Csr& matrix) {
  const SparseRows rows = view(matrix);
  SparseMatrix result;
  for (std::size_t row = 0; row < rows.size(); ++row) result.append_row(rows[row]);
  return result;
}

/// A batch of rows in one election of classes, with the arrays that it views.
class BoundElectionRows {
 public:
  BoundElectionRows(Members members, std::size_t representatives, Csr labels, std::size_t classes,
                    Array<double> weights)
      : members_(std::move(members)),
        labels_(std::move(labels)),
        weights_(std::move(weights)),
        membership_(membership_view(members_)),
        rows_(membership_, representatives, view(labels_), classes,
              weights_of(membership_, view(labels_).size(), weights_), {}) {}

  py::tuple votes() const {
    const detail::Votes votes = released(1, [&](const Execution& execution) {
      return detail::count_votes(rows_, membership_, execution);
    });
    return py::make_tuple(copied(votes.amounts), copied(votes.ranked), copied(votes.nearest));
  }

  /// Every call gives the same loss and the same pattern, which holds all of these rows' votes.
  py::tuple slope(const Csr& probe, Loss loss, std::size_t threads) {
    const SparseMatrix labels = owned(probe);
    const detail::Slope slope = released(threads, [&](const Execution& execution) {
      if (!loss_) loss_.emplace(rows_, labels, loss, execution);
      return loss_->slope(labels.values, execution);
    });
    return py::make_tuple(copied(slope.gradient), copied(slope.curvature));
  }

 private:
  Members members_;
  Csr labels_;
  Array<double> weights_;
  Membership membership_;
  detail::ElectionRows rows_;
  std::optional<detail::BatchLoss> loss_;
};

double take_step(detail::SimplexSolver& solver, const Array<double>& gradient,
                 const Array<double>& curvature, double tolerance, std::size_t threads) {
  const detail::Slope slope{owned(gradient), owned(curvature)};
  require(slope.gradient.size() == solver.probe().size() && curvature.size() == gradient.size(),
          "the slope does not fit the labels");
  return released(threads, [&](const Execution& execution) {
    return solver.step(slope, tolerance, execution);
  });
}

Array<double> onto_simplex(const Array<double>& points, double total) {
  const DenseRows<double> rows = view(points);
  Array<double> result({rows.size(), rows.columns});
  for (std::size_t row = 0; row < rows.size(); ++row) {
    detail::project_onto_simplex([&](std::size_t i) { return detail::Coordinate{rows[row][i]}; },
                                 total, {result.mutable_data(row), rows.columns});
  }
  return result;
}

Csr vote_winners(const Csr& votes, const Array<double>& nearest) {
  require(nearest.size() == std::get<2>(votes).size(), "the distances do not fit the votes");
  return copied(detail::winners(view(votes), vector_view(nearest)));
}

Array<double> run_target_election(const Members& members, std::size_t representatives,
                                  const Array<double>& targets, const Array<double>& weights,
                                  TargetLoss loss, std::size_t threads) {
  const Membership membership = membership_view(members);
  const DenseRows<double> rows = view(targets);
  const Span<const double> row_weights = weights_of(membership, rows.size(), weights);
  return filled<double>(
      {representatives, rows.columns}, threads, [&](double* out, const Execution& execution) {
        elect_targets(membership, representatives, rows, row_weights, loss, out, execution);
      });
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

void bind_election(py::module_& module) {
  py::native_enum<Loss>(module, "Loss", "enum.Enum")
      .value("absolute", Loss::absolute)
      .value("brier", Loss::brier)
      .value("log", Loss::log)
      .finalize();
  py::native_enum<TargetLoss>(module, "TargetLoss", "enum.Enum")
      .value("squared", TargetLoss::squared)
      .value("absolute", TargetLoss::absolute)
      .finalize();
  py::class_<BoundElectionRows>(module, "ElectionRows")
      .def(py::init<Members, std::size_t, Csr, std::size_t, Array<double>>())
      .def("votes", &BoundElectionRows::votes)
      .def("slope", &BoundElectionRows::slope);
  py::class_<detail::SimplexSolver>(module, "SimplexSolver")
      .def(py::init(
          [](const Csr& votes, Loss loss) { return detail::start_election(owned(votes), loss); }))
      .def("probe", [](const detail::SimplexSolver& solver) { return copied(solver.probe()); })
      .def("labels", [](const detail::SimplexSolver& solver) { return copied(solver.labels()); })
      .def("step", &take_step);
  module.attr("election_tolerance") = election_tolerance;
  module.attr("most_election_steps") = most_election_steps;
  module.def("onto_simplex", &onto_simplex);
  module.def("winners", &vote_winners);
  module.def("elect_targets", &run_target_election);
  module.def("factor_step", &factor_step);
  module.def("least_signed_votes", &least_votes);
}

}  // namespace dbl::bindings
