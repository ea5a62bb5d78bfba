// The Brier and log losses of h = P L, as functions of L's entries on the pattern of the votes.
//
// No minimum is lost to that pattern. A row's gradient is at least zero at a class without votes,
// and at most zero at some class with votes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/model/membership.hpp"
#include "dbl/model/simplex_solver.hpp"

namespace dbl::detail {

/// A class of a row that has less weight casts no vote. It would underflow.
inline constexpr double least_weight = 1e-100;

/// A batch of training rows, as an election sees it. It borrows the labels and the weights.
struct ElectionRows {
  ElectionRows(const Membership& membership, std::size_t representatives, const SparseRows& truth,
               std::size_t class_count, Span<const double> row_weights, const Execution& execution)
      : shares(membership.matrix(execution)),
        voters(transposed(shares, representatives)),
        labels(truth),
        classes(class_count),
        weights(row_weights) {}

  /// Calls visit(entry, row, rank, amount) for every vote. `pattern` has an entry for each.
  template <class Visit>
  void for_each_vote(const SparseMatrix& pattern, const Execution& execution,
                     const Visit& visit) const {
    parallel_for(execution.serial(), shares.rows(), 1024, [&](std::size_t row) {
      const SparseRow near = shares.view()[row];
      const SparseRow label = labels[row];
      for (std::size_t i = 0; i < label.size(); ++i) {
        const double weight = weights[row] * label.values[i];
        for (std::size_t rank = 0; rank < near.size() && weight >= least_weight; ++rank) {
          const auto representative = static_cast<std::size_t>(near.columns[rank]);
          visit(find_entry(pattern, representative, label.columns[i]), row, rank,
                weight * near.values[rank]);
        }
      }
    });
  }

  /// Returns the votes V = P^T diag(w) Y of these rows, on a pattern that other rows may share.
  SparseMatrix votes_on(SparseMatrix pattern, const Execution& execution) const {
    std::fill(pattern.values.begin(), pattern.values.end(), 0.0);
    for_each_vote(pattern, execution,
                  [&](std::size_t entry, std::size_t /*row*/, std::size_t /*rank*/, double amount) {
                    pattern.values[entry] += amount;
                  });
    return pattern;
  }

  SparseMatrix shares;  // P, nearest representative first
  SparseMatrix voters;  // the transpose of P
  SparseRows labels;    // Y
  std::size_t classes;
  Span<const double> weights;  // w
};

/// Half the squared error. Its gradient is G L - V with G = P^T diag(w) P, so steps skip the rows.
class BrierObjective {
 public:
  BrierObjective(const ElectionRows& rows, const SparseMatrix& pattern, const Execution& execution)
      : votes_(rows.votes_on(pattern, execution)), classes_(rows.classes) {
    const SparseMatrix& voters = rows.voters;
    RowSum sum(voters.rows());
    parallel_for(execution.serial(), voters.rows(), 1, [&](std::size_t representative) {
      for (std::size_t at = voters.begin(representative); at < voters.end(representative); ++at) {
        const auto row = static_cast<std::size_t>(voters.columns[at]);
        const double weight = rows.weights[row] * voters.values[at];
        const SparseRow shares = rows.shares.view()[row];
        for (std::size_t i = 0; i < shares.size(); ++i)
          sum.add(shares.columns[i], weight * shares.values[i]);
      }
      sum.move_to(gram_);
    });
  }

  void slope(const std::vector<double>& entries, Slope& out, const Execution& execution) const {
    parallel_blocks(
        execution, votes_.rows(), 128, [&] { return std::vector<double>(classes_); },
        [&](std::vector<double>& sums, std::size_t begin, std::size_t end) {
          for (std::size_t row = begin; row < end; ++row) row_slope(row, entries, sums.data(), out);
        });
  }

 private:
  void row_slope(std::size_t row, const std::vector<double>& entries, double* sums,
                 Slope& out) const {
    for (std::size_t at = votes_.begin(row); at < votes_.end(row); ++at)
      sums[votes_.columns[at]] = 0;
    double curvature = 0;  // G is at most the diagonal of its row sums
    for (std::size_t link = gram_.begin(row); link < gram_.end(row); ++link) {
      const auto other = static_cast<std::size_t>(gram_.columns[link]);
      const double weight = gram_.values[link];
      curvature += weight;
      for (std::size_t at = votes_.begin(other); at < votes_.end(other); ++at) {
        sums[votes_.columns[at]] += weight * entries[at];
      }
    }
    for (std::size_t at = votes_.begin(row); at < votes_.end(row); ++at) {
      out.gradient[at] = sums[votes_.columns[at]] - votes_.values[at];
      out.curvature[at] = curvature;
    }
  }

  SparseMatrix votes_;
  std::size_t classes_;
  SparseMatrix gram_;
};

/// Cross entropy. A term is one class of one row; its probability is a sum over entries of L.
class LogObjective {
 public:
  LogObjective(const ElectionRows& rows, const SparseMatrix& pattern, const Execution& execution)
      : votes_(rows.votes_on(pattern, execution)) {
    rows.for_each_vote(votes_, execution,
                       [&](std::size_t entry, std::size_t row, std::size_t rank, double amount) {
                         const SparseRow shares = rows.shares.view()[row];
                         terms_.append(static_cast<std::int64_t>(entry), shares.values[rank]);
                         if (rank == 0) weights_.push_back(amount / shares.values[0]);
                         if (rank + 1 == shares.size()) terms_.end_row();
                       });
    terms_by_entry_ = transposed(terms_, votes_.values.size());
    derivatives_.resize(weights_.size());
  }

  void slope(const std::vector<double>& entries, Slope& out, const Execution& execution) {
    parallel_for(execution, terms_.rows(), 4096, [&](std::size_t term) {
      double probability = 0;
      for (std::size_t at = terms_.begin(term); at < terms_.end(term); ++at) {
        probability += terms_.values[at] * entries[static_cast<std::size_t>(terms_.columns[at])];
      }
      const double first = weights_[term] / probability;
      derivatives_[term] = {first, first / probability};
    });
    parallel_for(execution, votes_.rows(), 128, [&](std::size_t row) { row_slope(row, out); });
  }

 private:
  /// Those of a term with respect to its probability, without their signs.
  struct Derivatives {
    double first;
    double second;
  };

  void row_slope(std::size_t row, Slope& out) const {
    double row_votes = 0;
    for (std::size_t entry = votes_.begin(row); entry < votes_.end(row); ++entry)
      row_votes += votes_.values[entry];
    for (std::size_t entry = votes_.begin(row); entry < votes_.end(row); ++entry) {
      double gradient = 0;
      double curvature = 0;
      for (std::size_t at = terms_by_entry_.begin(entry); at < terms_by_entry_.end(entry); ++at) {
        const Derivatives& term =
            derivatives_[static_cast<std::size_t>(terms_by_entry_.columns[at])];
        gradient -= terms_by_entry_.values[at] * term.first;
        curvature += terms_by_entry_.values[at] * term.second;
      }
      out.gradient[entry] = gradient;
      // A nearly flat entry would take a step so long that the projection cancels.
      out.curvature[entry] = std::max(curvature, row_votes / 1000);
    }
  }

  SparseMatrix votes_;
  SparseMatrix terms_;
  SparseMatrix terms_by_entry_;
  std::vector<double> weights_;
  std::vector<Derivatives> derivatives_;
};

}  // namespace dbl::detail
