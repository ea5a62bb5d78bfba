// The weighted mean and the weighted geometric median of some rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "dbl/parallel.hpp"

namespace dbl::detail {

/// A set of borrowed, weighted rows whose mean or median can be taken. Their differences must not
/// overflow. With no rows, a centre is NaN.
class Centres {
 public:
  explicit Centres(std::size_t columns) : columns_(columns), pull_(columns), trial_(columns) {}

  void clear() {
    rows_.clear();
    total_ = 0;
  }

  void add(const double* values, double weight) {
    if (weight > 0) rows_.push_back({values, weight});
    total_ += weight;
  }

  void mean(double* out) const {
    std::fill_n(out, columns_, rows_.empty() ? std::numeric_limits<double>::quiet_NaN() : 0);
    if (rows_.empty()) return;
    const double* const origin = rows_[0].values;
    for (const WeightedRow& row : rows_) {
      for (std::size_t t = 0; t < columns_; ++t)
        out[t] += row.weight / total_ * (row.values[t] - origin[t]);
    }
    for (std::size_t t = 0; t < columns_; ++t) out[t] += origin[t];
  }

  /// Runs Weiszfeld's iteration from the columns' medians, with the step of Vardi and Zhang (2000)
  /// from a point that is one of the rows.
  void median(double* out) {
    if (rows_.empty()) return mean(out);
    for (WeightedRow& row : rows_) row.weight /= total_;
    total_ = 1;
    for (std::size_t t = 0; t < columns_; ++t) out[t] = column_median(t);
    for (std::size_t step = 0; step < max_steps && columns_ > 1; ++step) {
      const Forces forces = forces_at(out);
      if (forces.net <= tolerance) return;
      const double length = forces.net / forces.pull / forces.stiffness;
      for (std::size_t t = 0; t < columns_; ++t) out[t] += length * pull_[t];
      // The iteration only creeps towards a median that is a row, and along a nearly flat valley.
      if (step % 8 == 7) leap(out, length);
      if (step % 8 == 7 && forces_at(forces.nearest).net <= tolerance) {
        std::copy_n(forces.nearest, columns_, out);
        return;
      }
    }
  }

 private:
  static constexpr std::size_t max_steps = 1000;
  static constexpr double tolerance = 1e-9;  // on the slope of the mean distance

  /// A borrowed row and its positive weight.
  struct WeightedRow {
    const double* values;
    double weight;
  };

  /// The pull of all the rows on one point. The point is a median if `net` is not positive.
  struct Forces {
    double pull = 0;       // the length of pull_, the weighted sum of unit vectors to the rows
    double net = 0;        // that length, less the weight of the rows at the point itself
    double stiffness = 0;  // the sum of weight / distance
    const double* nearest = nullptr;
  };

  /// Returns a column's median, which is halfway between two values if the weight divides there.
  double column_median(std::size_t t) {
    pacer_.advance(rows_.size());
    std::sort(rows_.begin(), rows_.end(),
              [&](const auto& a, const auto& b) { return a.values[t] < b.values[t]; });
    double below = 0;
    for (std::size_t i = 0; i + 1 < rows_.size(); ++i) {
      below += rows_[i].weight;
      if (below > 0.5 + 1e-12) return rows_[i].values[t];
      if (below >= 0.5 - 1e-12) return rows_[i].values[t] / 2 + rows_[i + 1].values[t] / 2;
    }
    return rows_.back().values[t];
  }

  double distance(const WeightedRow& row, const double* point) const {
    double largest = 0;
    for (std::size_t t = 0; t < columns_; ++t)
      largest = std::max(largest, std::abs(row.values[t] - point[t]));
    if (largest == 0) return 0;
    double square = 0;
    for (std::size_t t = 0; t < columns_; ++t) {
      const double part = (row.values[t] - point[t]) / largest;
      square += part * part;
    }
    return largest * std::sqrt(square);
  }

  Forces forces_at(const double* point) {
    pacer_.advance(rows_.size() * columns_);
    Forces forces;
    double least = infinity;
    // A step away from a row this near would be lost to rounding, so the row counts as the point.
    double blur = 1e-290;
    for (std::size_t t = 0; t < columns_; ++t)
      blur = std::max(blur, 64 * epsilon * std::abs(point[t]));
    std::fill(pull_.begin(), pull_.end(), 0.0);
    for (const WeightedRow& row : rows_) {
      const double length = distance(row, point);
      if (length < least) forces.nearest = row.values;
      least = std::min(least, length);
      if (length <= blur) {
        forces.net -= row.weight;
        continue;
      }
      forces.stiffness += row.weight / length;
      for (std::size_t t = 0; t < columns_; ++t)
        pull_[t] += row.weight * ((row.values[t] - point[t]) / length);
    }
    for (const double part : pull_) forces.pull += part * part;
    forces.pull = std::sqrt(forces.pull);
    forces.net += forces.pull;
    return forces;
  }

  /// Goes on along pull_ in doubling steps, for as long as that leads downhill.
  void leap(double* point, double length) {
    const std::vector<double> direction = pull_;
    for (double slope = 1; slope > 0; length *= 2) {
      for (std::size_t t = 0; t < columns_; ++t) trial_[t] = point[t] + length * direction[t];
      forces_at(trial_.data());
      slope = 0;
      for (std::size_t t = 0; t < columns_; ++t) slope += pull_[t] * direction[t];
      if (slope > 0) std::copy(trial_.begin(), trial_.end(), point);
      if (length == 0) return;
    }
  }

  std::size_t columns_;
  std::vector<WeightedRow> rows_;
  double total_ = 0;
  std::vector<double> pull_;
  std::vector<double> trial_;
  Pacer pacer_;
};

}  // namespace dbl::detail
