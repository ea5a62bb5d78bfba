// The election: the label matrix L that minimises a loss of h = P L on the training rows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "dbl/model/membership.hpp"
#include "dbl/model/objectives.hpp"

namespace dbl {

enum class Loss : std::uint8_t {
  absolute,  ///< 1 - <h, y>: the winner takes all
  brier,     ///< |h - y|^2 / 2
  log,       ///< -<y, ln h>
};

struct Election {
  /// A row for each representative, which is empty if it had no votes.
  SparseMatrix labels;
  /// The mean loss is within this of its minimum.
  double gap = 0;
};

/// The Brier and log elections stop once their gap is this small.
inline constexpr double election_tolerance = 1e-6;

namespace detail {

inline SparseMatrix count_votes(const Ballots& ballots, const Execution& execution) {
  SparseMatrix votes;
  RowSum sum(ballots.classes);
  const SparseMatrix& voters = ballots.voters;
  parallel_for(execution.serial(), voters.rows(), 16, [&](std::size_t representative) {
    for (std::size_t at = voters.begin(representative); at < voters.end(representative); ++at) {
      const auto row = static_cast<std::size_t>(voters.columns[at]);
      const SparseRow label = ballots.labels[row];
      for (std::size_t i = 0; i < label.size(); ++i) {
        const double weight = ballots.weights[row] * label.values[i];
        if (weight >= least_weight) sum.add(label.columns[i], weight * voters.values[at]);
      }
    }
    sum.move_to(votes);
  });
  return votes;
}

inline Ballots cast_ballots(const Membership& membership, const SparseRows& labels,
                            std::size_t classes, Span<const double> weights,
                            std::size_t representatives, const Execution& execution) {
  Ballots ballots{{}, labels, {weights.begin(), weights.end()}, classes, {}, {}};
  const double heaviest = weights.empty() ? 0 : *std::max_element(weights.begin(), weights.end());
  if (!(heaviest > 0)) throw std::invalid_argument("the election needs a row of positive weight");
  for (double& weight : ballots.weights) weight /= heaviest;
  const double total = std::accumulate(ballots.weights.begin(), ballots.weights.end(), 0.0);
  for (double& weight : ballots.weights) weight /= total;
  ballots.shares = membership.matrix(execution);
  ballots.voters = transposed(ballots.shares, representatives);
  ballots.votes = count_votes(ballots, execution);
  return ballots;
}

/// Calls visit(entry of the votes, row, rank, amount) for every vote.
template <class Visit>
void for_each_vote(const Ballots& ballots, const Execution& execution, const Visit& visit) {
  parallel_for(execution.serial(), ballots.shares.rows(), 1024, [&](std::size_t row) {
    const SparseRow shares = ballots.shares.view()[row];
    const SparseRow label = ballots.labels[row];
    for (std::size_t i = 0; i < label.size(); ++i) {
      const double weight = ballots.weights[row] * label.values[i];
      for (std::size_t rank = 0; rank < shares.size() && weight >= least_weight; ++rank) {
        const auto representative = static_cast<std::size_t>(shares.columns[rank]);
        visit(find_entry(ballots.votes, representative, label.columns[i]), row, rank,
              weight * shares.values[rank]);
      }
    }
  });
}

inline std::vector<double> nearest_voters(const Ballots& ballots, const Membership& membership,
                                          const Execution& execution) {
  std::vector<double> nearest(ballots.votes.values.size(), infinity);
  for_each_vote(ballots, execution,
                [&](std::size_t entry, std::size_t row, std::size_t rank, double /*amount*/) {
                  nearest[entry] = std::min(nearest[entry], membership.distance(row, rank));
                });
  return nearest;
}

/// A tie goes to the class with the nearest voter, then to the lowest class.
inline SparseMatrix winners(const SparseRows& votes, Span<const double> nearest) {
  SparseMatrix labels;
  for (std::size_t row = 0; row < votes.size(); ++row) {
    const SparseRow own = votes[row];
    const double* const distances = nearest.data() + votes.offsets[row];
    if (own.size() > 0) {
      // Equal counts can differ by the rounding of their sums.
      const double most = *std::max_element(own.values, own.values + own.size()) * (1 - 1e-12);
      std::size_t best = own.size();
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (own.values[i] >= most && (best == own.size() || distances[i] < distances[best]))
          best = i;
      }
      labels.append(own.columns[best], 1);
    }
    labels.end_row();
  }
  return labels;
}

/// Vote shares that favour each row's nearer representatives. For k = 1 they are the minimum. Where
/// the minimum is not unique, the solver stays near this start, so nearer rows keep the last word.
inline SparseMatrix ranked_vote_shares(const Ballots& ballots, const Execution& execution) {
  SparseMatrix labels = ballots.votes;
  std::fill(labels.values.begin(), labels.values.end(), 0.0);
  for_each_vote(ballots, execution,
                [&](std::size_t entry, std::size_t /*row*/, std::size_t rank, double amount) {
                  labels.values[entry] += amount / static_cast<double>(rank + 1);
                });
  for (std::size_t row = 0; row < labels.rows(); ++row) {
    const Span<double> own(labels.values.data() + labels.begin(row),
                           labels.end(row) - labels.begin(row));
    const double total = std::accumulate(own.begin(), own.end(), 0.0);
    for (double& value : own) value /= total;
  }
  return labels;
}

template <class Objective>
Election minimize(const Ballots& ballots, const Execution& execution) {
  Election election{ranked_vote_shares(ballots, execution)};
  Objective objective(ballots, execution);
  election.gap = SimplexSolver<Objective>(objective, election.labels)
                     .solve(election_tolerance, 20000, execution);
  return election;
}

}  // namespace detail

/// `labels` has a row of class probabilities for each row of the membership, and `weights` a
/// finite, non-negative weight. Memory is O(k) for each stored label. The result does not depend
/// on the threads, or on classes that no row has.
inline Election elect(const Membership& membership, std::size_t representatives,
                      const SparseRows& labels, std::size_t classes, Span<const double> weights,
                      Loss loss, const Execution& execution = {}) {
  const detail::Ballots ballots =
      detail::cast_ballots(membership, labels, classes, weights, representatives, execution);
  if (loss == Loss::brier) return detail::minimize<detail::BrierObjective>(ballots, execution);
  if (loss == Loss::log) return detail::minimize<detail::LogObjective>(ballots, execution);
  return {detail::winners(ballots.votes.view(),
                          detail::nearest_voters(ballots, membership, execution))};
}

}  // namespace dbl
