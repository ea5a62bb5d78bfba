// The Brier and log losses of h = P L, as functions of L's entries on the pattern of the votes.
//
// No minimum is lost to that pattern. A row's gradient is at least zero at a class without votes,
// and at most zero at some class with votes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/model/simplex_solver.hpp"

namespace dbl::detail {

/// A class of a row that has less of the total weight casts no vote. It would underflow.
inline constexpr double least_weight = 1e-100;

/// The training rows as the election sees them.
struct Ballots {
  SparseMatrix shares;          // P, nearest representative first
  SparseRows labels;            // Y
  std::vector<double> weights;  // w, which add up to 1
  std::size_t classes = 0;
  SparseMatrix voters;  // the transpose of P
  SparseMatrix votes;   // V = P^T diag(w) Y
};

/// Half the squared error. Its gradient is G L - V with G = P^T diag(w) P, so steps skip the rows.
class BrierObjective {
 public:
  static constexpr double least_ratio = 0;

  BrierObjective(const Ballots& ballots, const Execution& execution)
      : votes_(ballots.votes), classes_(ballots.classes) {
    const SparseMatrix& voters = ballots.voters;
    RowSum sum(voters.rows());
    parallel_for(execution.serial(), voters.rows(), 1, [&](std::size_t representative) {
      for (std::size_t at = voters.begin(representative); at < voters.end(representative); ++at) {
        const auto row = static_cast<std::size_t>(voters.columns[at]);
        const double weight = ballots.weights[row] * voters.values[at];
        const SparseRow shares = ballots.shares.view()[row];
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

  const SparseMatrix& votes_;
  std::size_t classes_;
  SparseMatrix gram_;
};

/// Cross entropy. A term is one class of one row; its probability is a sum over entries of L.
class LogObjective {
 public:
  // The curvature holds only near the probe, and no probability may reach zero.
  static constexpr double least_ratio = 0.5;

  LogObjective(const Ballots& ballots, const Execution& execution) : votes_(ballots.votes) {
    parallel_for(execution.serial(), ballots.shares.rows(), 1024, [&](std::size_t row) {
      const SparseRow shares = ballots.shares.view()[row];
      const SparseRow label = ballots.labels[row];
      for (std::size_t i = 0; i < label.size() && shares.size() > 0; ++i) {
        const double weight = ballots.weights[row] * label.values[i];
        if (weight < least_weight) continue;
        for (std::size_t rank = 0; rank < shares.size(); ++rank) {
          const auto representative = static_cast<std::size_t>(shares.columns[rank]);
          const std::size_t entry = find_entry(votes_, representative, label.columns[i]);
          terms_.append(static_cast<std::int64_t>(entry), shares.values[rank]);
        }
        terms_.end_row();
        weights_.push_back(weight);
      }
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

  const SparseMatrix& votes_;
  SparseMatrix terms_;
  SparseMatrix terms_by_entry_;
  std::vector<double> weights_;
  std::vector<Derivatives> derivatives_;
};

}  // namespace dbl::detail
