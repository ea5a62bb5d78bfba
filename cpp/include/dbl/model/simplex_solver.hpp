// Minimises a smooth convex loss over a matrix whose rows lie on the simplex.
//
// Projected gradient steps, scaled by a diagonal bound on the curvature, with Nesterov's momentum
// and restarts (O'Donoghue and Candès 2015). The Frank-Wolfe gap bounds the distance of the loss
// from its minimum, and decides when to stop.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "dbl/model/sparse_matrix.hpp"
#include "dbl/parallel.hpp"

namespace dbl::detail {

/// The loss's first derivative and a bound on its second, for each stored entry.
struct Slope {
  std::vector<double> gradient;
  std::vector<double> curvature;
};

/// Objective has
///   void slope(const std::vector<double>& entries, Slope& out, const Execution&);
///   static constexpr double least_ratio;   // a move keeps at least this share of each entry
template <class Objective>
class SimplexSolver {
 public:
  /// `labels` is the start. Only its stored entries move.
  SimplexSolver(Objective& objective, SparseMatrix& labels)
      : objective_(objective),
        labels_(labels),
        probe_(labels.values),
        next_(probe_.size()),
        slope_{next_, next_},
        gaps_(labels.rows()) {}

  /// Returns the gap that it reached: at most `tolerance`, unless the steps ran out.
  double solve(double tolerance, std::size_t max_steps, const Execution& execution) {
    for (std::size_t step = 0;; ++step) {
      objective_.slope(probe_, slope_, execution);
      parallel_for(execution, labels_.rows(), 256, [&](std::size_t row) { descend(row); });
      double gap = 0;
      for (const double part : gaps_) gap += part;
      if (gap <= tolerance || step == max_steps) {
        labels_.values = probe_;
        return gap;
      }
      const double momentum = next_momentum();
      parallel_for(execution, labels_.rows(), 1024,
                   [&](std::size_t row) { extrapolate(row, momentum); });
      std::swap(labels_.values, next_);
    }
  }

 private:
  /// Sets the row of next_ to the minimum of the quadratic model at the probe, on the simplex.
  void descend(std::size_t row) {
    const std::size_t begin = labels_.begin(row);
    const std::size_t end = labels_.end(row);
    if (begin == end) return;
    const double steepest =
        *std::min_element(&slope_.gradient[begin], slope_.gradient.data() + end);
    gaps_[row] = 0;
    for (std::size_t at = begin; at < end; ++at)
      gaps_[row] += probe_[at] * (slope_.gradient[at] - steepest);
    // Michelot's iteration: the multiplier only rises, and entries only drop to their floor.
    double multiplier = -infinity;
    for (std::size_t free = end - begin + 1;;) {
      double excess = -1;
      double softness = 0;
      std::size_t count = 0;
      for (std::size_t at = begin; at < end; ++at) {
        const bool is_free = moved(at, steepest, multiplier) > floor_of(at);
        excess += is_free ? moved(at, steepest, 0) : floor_of(at);
        softness += is_free ? 1 / slope_.curvature[at] : 0;
        count += static_cast<std::size_t>(is_free);
      }
      if (count >= free || count == 0) break;
      free = count;
      multiplier = excess / softness;
    }
    for (std::size_t at = begin; at < end; ++at)
      next_[at] = std::max(floor_of(at), moved(at, steepest, multiplier));
  }

  double moved(std::size_t at, double steepest, double multiplier) const {
    return probe_[at] - (slope_.gradient[at] - steepest + multiplier) / slope_.curvature[at];
  }

  // A shrinking entry stops above the range where its square underflows.
  double floor_of(std::size_t at) const {
    return Objective::least_ratio * std::max(probe_[at], 1e-100);
  }

  /// Restarts when the step turns against the momentum.
  double next_momentum() {
    double against = 0;
    for (std::size_t at = 0; at < next_.size(); ++at) {
      against += slope_.curvature[at] * (probe_[at] - next_[at]) * (next_[at] - labels_.values[at]);
    }
    age_ = against > 0 ? 0 : age_ + 1;
    return age_ / (age_ + 3);
  }

  /// The probe stays on the simplex, so that its gap is a true bound.
  void extrapolate(std::size_t row, double momentum) {
    double total = 0;
    for (std::size_t at = labels_.begin(row); at < labels_.end(row); ++at) {
      const double ahead = next_[at] + momentum * (next_[at] - labels_.values[at]);
      probe_[at] = std::max(ahead, Objective::least_ratio * next_[at]);
      total += probe_[at];
    }
    for (std::size_t at = labels_.begin(row); at < labels_.end(row); ++at) probe_[at] /= total;
  }

  Objective& objective_;
  SparseMatrix& labels_;
  std::vector<double> probe_;
  std::vector<double> next_;
  Slope slope_;
  std::vector<double> gaps_;
  double age_ = 0;
};

}  // namespace dbl::detail
