// Minimises a smooth convex loss over a matrix whose rows lie on the simplex.
//
// Projected gradient steps, scaled by a diagonal bound on the curvature, with Nesterov's momentum
// and restarts (O'Donoghue and Candès 2015). The Frank-Wolfe gap bounds the distance of the loss
// from its minimum, and decides when to stop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "dbl/model/sparse_matrix.hpp"
#include "dbl/parallel.hpp"

namespace dbl::detail {

/// One coordinate of a point that is to be projected onto a simplex.
struct Coordinate {
  double value;
  /// How far it gives way, relative to the others.
  double softness = 1;
  double floor = 0;
};

/// Writes the nearest point whose coordinates keep their floors and add up to `total`.
/// coordinate_at(i) describes the point. In Michelot's iteration the multiplier only rises, and
/// coordinates only drop to their floors.
template <class CoordinateAt>
void project_onto_simplex(const CoordinateAt& coordinate_at, double total, Span<double> out) {
  double multiplier = -infinity;
  for (std::size_t last_count = out.size() + 1;;) {
    double excess = -total;
    double softness = 0;
    std::size_t count = 0;
    for (std::size_t i = 0; i < out.size(); ++i) {
      const Coordinate at = coordinate_at(i);
      out[i] = std::max(at.floor, at.value - multiplier * at.softness);
      const bool is_free = out[i] > at.floor;
      excess += is_free ? at.value : at.floor;
      softness += is_free ? at.softness : 0;
      count += static_cast<std::size_t>(is_free);
    }
    if (count >= last_count || count == 0) return;
    last_count = count;
    multiplier = excess / softness;
  }
}

/// The loss's first derivative and a bound on its second, for each stored entry. Both add up over
/// batches of rows.
struct Slope {
  std::vector<double> gradient;
  std::vector<double> curvature;
};

/// The state of one minimisation. The caller measures the slope at probe() and passes it to step(),
/// so the rows behind the loss may be anywhere.
class SimplexSolver {
 public:
  /// Only the stored entries of `start` move, and a step keeps at least `least_ratio` of each.
  SimplexSolver(SparseMatrix start, double least_ratio)
      : labels_(std::move(start)),
        least_ratio_(least_ratio),
        probe_(labels_.values),
        next_(probe_.size()),
        gaps_(labels_.rows()) {}

  const std::vector<double>& probe() const { return probe_; }
  const SparseMatrix& labels() const { return labels_; }

  /// Returns the gap at the probe. If that is at most `tolerance`, the probe becomes the labels.
  double step(const Slope& slope, double tolerance, const Execution& execution) {
    parallel_for(execution, labels_.rows(), 256, [&](std::size_t row) { descend(row, slope); });
    const double gap = std::accumulate(gaps_.begin(), gaps_.end(), 0.0);
    if (gap <= tolerance) {
      labels_.values = probe_;
      return gap;
    }
    const double momentum = next_momentum(slope);
    parallel_for(execution, labels_.rows(), 1024,
                 [&](std::size_t row) { extrapolate(row, momentum); });
    std::swap(labels_.values, next_);
    return gap;
  }

 private:
  /// Sets the row of next_ to the minimum of the quadratic model at the probe, on the simplex.
  void descend(std::size_t row, const Slope& slope) {
    const std::size_t begin = labels_.begin(row);
    const std::size_t end = labels_.end(row);
    if (begin == end) return;
    const double steepest = *std::min_element(&slope.gradient[begin], slope.gradient.data() + end);
    gaps_[row] = 0;
    for (std::size_t at = begin; at < end; ++at)
      gaps_[row] += probe_[at] * (slope.gradient[at] - steepest);
    const auto moved = [&](std::size_t i) {
      const std::size_t at = begin + i;
      // A shrinking entry stops above the range where its square underflows.
      return Coordinate{probe_[at] - (slope.gradient[at] - steepest) / slope.curvature[at],
                        1 / slope.curvature[at], least_ratio_ * std::max(probe_[at], 1e-100)};
    };
    project_onto_simplex(moved, 1, {&next_[begin], end - begin});
  }

  /// Restarts when the step turns against the momentum.
  double next_momentum(const Slope& slope) {
    double against = 0;
    for (std::size_t at = 0; at < next_.size(); ++at)
      against += slope.curvature[at] * (probe_[at] - next_[at]) * (next_[at] - labels_.values[at]);
    age_ = against > 0 ? 0 : age_ + 1;
    return age_ / (age_ + 3);
  }

  /// The probe stays on the simplex, so that its gap is a true bound.
  void extrapolate(std::size_t row, double momentum) {
    double total = 0;
    for (std::size_t at = labels_.begin(row); at < labels_.end(row); ++at) {
      const double ahead = next_[at] + momentum * (next_[at] - labels_.values[at]);
      probe_[at] = std::max(ahead, least_ratio_ * next_[at]);
      total += probe_[at];
    }
    for (std::size_t at = labels_.begin(row); at < labels_.end(row); ++at) probe_[at] /= total;
  }

  SparseMatrix labels_;
  double least_ratio_;
  std::vector<double> probe_;
  std::vector<double> next_;
  std::vector<double> gaps_;
  double age_ = 0;
};

}  // namespace dbl::detail
