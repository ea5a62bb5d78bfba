// The election: the label matrix L that minimises a loss of h = P L on the training rows.
//
// It needs only sums over those rows: first the votes, then the slope of the loss at each step. So
// the rows may come in batches, whose Votes and Slopes the caller adds up.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <variant>
#include <vector>

#include "dbl/model/objectives.hpp"

namespace dbl {

enum class Loss : std::uint8_t {
  absolute,  ///< 1 - <h, y>: the winner takes all
  brier,     ///< |h - y|^2 / 2
  log,       ///< -<y, ln h>
};

/// The labels that an election found.
struct Election {
  /// A row for each representative, which is empty if it had no votes.
  SparseMatrix labels;
  /// The mean loss is within this of its minimum.
  double gap = 0;
};

/// The Brier and log elections stop once their gap is this small, or after so many steps.
inline constexpr double election_tolerance = 1e-6;
inline constexpr std::size_t most_election_steps = 20000;

namespace detail {

/// An entry for each representative and class that met in some row.
struct Votes {
  SparseMatrix amounts;
  /// The same, with the vote for a row's i-th nearest representative divided by i.
  std::vector<double> ranked;
  /// The distance of the nearest voter.
  std::vector<double> nearest;
};

inline Votes count_votes(const ElectionRows& rows, const Membership& membership,
                         const Execution& execution) {
  Votes votes;
  RowSum sum(rows.classes);
  const SparseMatrix& voters = rows.voters;
  parallel_for(execution.serial(), voters.rows(), 16, [&](std::size_t representative) {
    for (std::size_t at = voters.begin(representative); at < voters.end(representative); ++at) {
      const auto row = static_cast<std::size_t>(voters.columns[at]);
      const SparseRow label = rows.labels[row];
      for (std::size_t i = 0; i < label.size(); ++i) {
        const double weight = rows.weights[row] * label.values[i];
        if (weight >= least_weight) sum.add(label.columns[i], weight * voters.values[at]);
      }
    }
    sum.move_to(votes.amounts);
  });
  votes.ranked.resize(votes.amounts.values.size());
  votes.nearest.resize(votes.ranked.size(), infinity);
  rows.for_each_vote(votes.amounts, execution,
                     [&](std::size_t entry, std::size_t row, std::size_t rank, double amount) {
                       votes.ranked[entry] += amount / static_cast<double>(rank + 1);
                       votes.nearest[entry] =
                           std::min(votes.nearest[entry], membership.distance(row, rank));
                     });
  return votes;
}

/// A tie goes to the class with the nearest voter, then to the lowest class.
inline SparseMatrix winners(const SparseRows& votes, Span<const double> nearest) {
  SparseMatrix labels;
  for (std::size_t row = 0; row < votes.size(); ++row) {
    const SparseRow counts = votes[row];
    const double* const distances = nearest.data() + votes.offsets[row];
    if (counts.size() > 0) {
      // Equal counts can differ by the rounding of their sums.
      const double most =
          *std::max_element(counts.values, counts.values + counts.size()) * (1 - 1e-12);
      std::size_t best = counts.size();
      for (std::size_t i = 0; i < counts.size(); ++i) {
        if (counts.values[i] >= most && (best == counts.size() || distances[i] < distances[best]))
          best = i;
      }
      labels.append(counts.columns[best], 1);
    }
    labels.end_row();
  }
  return labels;
}

/// Returns a solver that starts from the shares of the ranked votes. For k = 1 they are the
/// minimum. Where that is not unique, the solver stays near its start, so nearer rows keep the last
/// word.
inline SimplexSolver start_election(SparseMatrix ranked_votes, Loss loss) {
  for (std::size_t row = 0; row < ranked_votes.rows(); ++row) {
    const Span<double> shares(ranked_votes.values.data() + ranked_votes.begin(row),
                              ranked_votes.end(row) - ranked_votes.begin(row));
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share /= total;
  }
  // The log loss's curvature holds only near the probe, and no probability may reach zero.
  return {std::move(ranked_votes), loss == Loss::log ? 0.5 : 0};
}

/// The Brier or the log loss of one batch, as a function of L's entries on a pattern.
class BatchLoss {
 public:
  BatchLoss(const ElectionRows& rows, const SparseMatrix& pattern, Loss loss,
            const Execution& execution)
      : objective_(loss == Loss::log ? Objective(LogObjective(rows, pattern, execution))
                                     : Objective(BrierObjective(rows, pattern, execution))) {}

  Slope slope(const std::vector<double>& entries, const Execution& execution) {
    Slope slope{entries, entries};
    std::visit([&](auto& objective) { objective.slope(entries, slope, execution); }, objective_);
    return slope;
  }

 private:
  using Objective = std::variant<BrierObjective, LogObjective>;
  Objective objective_;
};

}  // namespace detail

/// The election from one batch. `labels` has a row of class probabilities for each row of the
/// membership, and `weights` a weight from 0 to 1e100. Memory is O(k) for each stored label. The
/// result does not depend on the threads, or on classes that no row has.
inline Election elect(const Membership& membership, std::size_t representatives,
                      const SparseRows& labels, std::size_t classes, Span<const double> weights,
                      Loss loss, const Execution& execution = {}) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  detail::require(total > 0, "the election needs a row of positive weight");
  const detail::ElectionRows rows(membership, representatives, labels, classes, weights, execution);
  const detail::Votes votes = detail::count_votes(rows, membership, execution);
  if (loss == Loss::absolute) return {detail::winners(votes.amounts.view(), votes.nearest)};
  detail::SimplexSolver solver =
      detail::start_election({votes.amounts.offsets, votes.amounts.columns, votes.ranked}, loss);
  detail::BatchLoss batch(rows, votes.amounts, loss, execution);
  const double tolerance = election_tolerance * total;
  double gap = infinity;
  for (std::size_t step = 0; step < most_election_steps && gap > tolerance; ++step)
    gap = solver.step(batch.slope(solver.probe(), execution), tolerance, execution);
  return {solver.labels(), gap / total};
}

}  // namespace dbl
