// k-NR for numeric targets: the election of means or of geometric medians, and h(x) = P(x) L.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/metrics/rows.hpp"
#include "dbl/model/centres.hpp"
#include "dbl/model/membership.hpp"

namespace dbl {

enum class TargetLoss : std::uint8_t {
  squared,   ///< |h - y|^2: the mean
  absolute,  ///< |h - y|: the geometric median
};

/// Gives each representative the centre of its voters' targets, weighted by share x weight. Writes
/// a row-major array of representatives x outputs, with NaN for one that has no votes.
inline void elect_targets(const Membership& membership, std::size_t representatives,
                          const DenseRows<double>& targets, Span<const double> weights,
                          TargetLoss loss, double* labels, const Execution& execution = {}) {
  const SparseMatrix voters = detail::transposed(membership.matrix(execution), representatives);
  const double heaviest = weights.empty() ? 1 : *std::max_element(weights.begin(), weights.end());
  parallel_blocks(
      execution, representatives, 16, [&] { return detail::Centres(targets.columns); },
      [&](detail::Centres& centres, std::size_t begin, std::size_t end) {
        for (std::size_t representative = begin; representative < end; ++representative) {
          centres.clear();
          const SparseRow votes = voters.view()[representative];
          for (std::size_t i = 0; i < votes.size(); ++i) {
            const auto row = static_cast<std::size_t>(votes.columns[i]);
            centres.add(targets[row].data(), weights[row] / heaviest * votes.values[i]);
          }
          double* const out = labels + representative * targets.columns;
          loss == TargetLoss::squared ? centres.mean(out) : centres.median(out);
        }
      });
}

/// A view of a regressor's labels.
struct TargetLabels {
  /// One for each representative, then one for points that reach none.
  DenseRows<double> rows;
  /// The range of each output. Trained labels may lie outside it, but no prediction does.
  Span<const double> lowest;
  Span<const double> highest;
  /// The factor W of a factored L. Each of `rows` then starts with a coefficient for each of these
  /// vectors, and may go on with a whole label, which is added.
  DenseRows<double> basis{};

  std::size_t outputs() const { return lowest.size(); }
};

/// Predicts one row at a time. One per thread.
class TargetPredictor {
 public:
  TargetPredictor(const TargetLabels& labels, std::size_t k)
      : labels_(labels), shares_(k), pooled_(labels.rows.columns) {}

  /// Writes labels.outputs() numbers.
  void predict(const Membership& membership, std::size_t row, double* out) {
    pool(membership, row);
    const std::size_t rank = labels_.basis.size();
    const std::size_t outputs = labels_.outputs();
    std::fill_n(out, outputs, 0.0);
    std::copy(pooled_.data() + rank, pooled_.data() + pooled_.size(), out);
    for (std::size_t i = 0; i < rank; ++i) {
      const Span<const double> vector = labels_.basis[i];
      for (std::size_t t = 0; t < outputs; ++t) out[t] += detail::unfused(pooled_[i] * vector[t]);
    }
    for (std::size_t t = 0; t < outputs; ++t)
      out[t] = std::clamp(out[t], labels_.lowest[t], labels_.highest[t]);
  }

 private:
  void pool(const Membership& membership, std::size_t row) {
    const DenseRows<double>& rows = labels_.rows;
    const std::size_t reached = membership.shares(row, shares_.data());
    const auto nearest = rows[reached == 0 ? rows.size() - 1 : membership.representative(row, 0)];
    // As offsets from the nearest label, so that equal labels give exactly that label.
    std::copy(nearest.begin(), nearest.end(), pooled_.begin());
    for (std::size_t rank = 1; rank < reached; ++rank) {
      const auto label = rows[membership.representative(row, rank)];
      for (std::size_t t = 0; t < rows.columns; ++t)
        pooled_[t] += detail::unfused(shares_[rank] * (label[t] - nearest[t]));
    }
  }

  TargetLabels labels_;
  std::vector<double> shares_;
  std::vector<double> pooled_;
};

/// Writes a row-major array of rows x outputs.
inline void predict_targets(const Membership& membership, const TargetLabels& labels,
                            double* predictions, const Execution& execution = {}) {
  parallel_blocks(
      execution, membership.rows, 1 + 4096 / (labels.outputs() + 3),
      [&] { return TargetPredictor(labels, membership.k); },
      [&](TargetPredictor& predictor, std::size_t begin, std::size_t end) {
        for (std::size_t row = begin; row < end; ++row)
          predictor.predict(membership, row, predictions + row * labels.outputs());
      });
}

}  // namespace dbl
