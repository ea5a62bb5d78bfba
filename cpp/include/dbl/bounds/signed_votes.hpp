// The supremum inside k-NR's Rademacher average, for many sign vectors at once.
//
// The absolute loss is linear in L, so each representative takes its best class on its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl {
namespace detail {

/// One thread's sums of a representative's signed votes, for each class that has any.
class SignedVotes {
 public:
  SignedVotes(const SparseRows& labels, std::size_t classes, const DenseRows<std::uint64_t>& signs)
      : labels_(labels), signs_(signs), draws_(64 * signs.columns), place_of_(classes, absent) {}

  /// Adds, for each draw, the least signed vote of any class.
  DBL_KERNEL void add_least(const SparseRow& voters, double* totals) {
    for (std::size_t i = 0; i < voters.size(); ++i) {
      const auto row = static_cast<std::size_t>(voters.columns[i]);
      const SparseRow label = labels_[row];
      for (std::size_t t = 0; t < label.size(); ++t)
        add(sums_of(static_cast<std::size_t>(label.columns[t])), row,
            voters.values[i] * label.values[t]);
    }
    // A class without votes has the sum 0.
    const double start = present_.size() < place_of_.size() ? 0 : infinity;
    for (std::size_t draw = 0; draw < draws_; ++draw) {
      double least = start;
      for (std::size_t place = 0; place < present_.size(); ++place)
        least = std::min(least, sums_[place * draws_ + draw]);
      totals[draw] += least;
    }
    for (const std::size_t label : present_) place_of_[label] = absent;
    present_.clear();
    sums_.clear();
  }

 private:
  static constexpr std::size_t absent = SIZE_MAX;

  DBL_KERNEL double* sums_of(std::size_t label) {
    if (place_of_[label] == absent) {
      place_of_[label] = present_.size();
      present_.push_back(label);
      sums_.resize(sums_.size() + draws_);
    }
    return &sums_[place_of_[label] * draws_];
  }

  DBL_KERNEL void add(double* sums, std::size_t row, double vote) const {
    for (const std::uint64_t word : signs_[row]) {
      for (std::uint64_t bit = 0; bit < 64; ++bit)
        sums[bit] += ((word >> bit) & 1) != 0 ? vote : -vote;
      sums += 64;
    }
  }

  SparseRows labels_;
  DenseRows<std::uint64_t> signs_;
  std::size_t draws_;
  std::vector<std::size_t> place_of_;
  std::vector<std::size_t> present_;
  std::vector<double> sums_;
};

}  // namespace detail

/// Returns, for each draw, the sum over representatives j of the least over classes y of
/// sum_i sign_i P_ij Y_iy. `voters` is the transpose of P. Each row of `signs` holds one bit for
/// each draw, which is set for +1. The result does not depend on the threads.
inline std::vector<double> least_signed_votes(const SparseRows& voters, const SparseRows& labels,
                                              std::size_t classes,
                                              const DenseRows<std::uint64_t>& signs,
                                              const Execution& execution = {},
                                              simd::Level level = simd::active_level()) {
  constexpr std::size_t grain = 32;
  const std::size_t draws = 64 * signs.columns;
  std::vector<double> totals((1 + voters.size() / grain) * draws);
  parallel_blocks(
      execution, voters.size(), grain, [&] { return detail::SignedVotes(labels, classes, signs); },
      [&](detail::SignedVotes& votes, std::size_t begin, std::size_t end) {
        simd::run_lambda(level, [&](auto /*isa*/) DBL_LAMBDA {
          for (std::size_t j = begin; j < end; ++j)
            votes.add_least(voters[j], &totals[begin / grain * draws]);
        });
      });
  for (std::size_t at = draws; at < totals.size(); ++at) totals[at % draws] += totals[at];
  totals.resize(draws);
  return totals;
}

}  // namespace dbl
