// The one predict path: h(x) = P(x) L.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/metrics/rows.hpp"
#include "dbl/model/membership.hpp"
#include "dbl/model/sparse_matrix.hpp"
#include "dbl/parallel.hpp"

namespace dbl {

/// A view of the label matrix L: one row of class probabilities for each representative, then one
/// more for points that reach no representative. No row is empty.
struct LabelMatrix {
  SparseRows rows;
  std::size_t classes = 0;
};

/// Predicts one row at a time, in time that follows the stored labels. One per thread.
class Predictor {
 public:
  Predictor(const LabelMatrix& labels, std::size_t k)
      : labels_(labels.rows), shares_(k), sums_(labels.classes) {}

  /// Returns the most probable class. A tie goes to the class that the nearest representative
  /// prefers, then the next nearest, and at last to the lowest class.
  std::int64_t predict(const Membership& membership, std::size_t row) {
    sums_.clear();
    const std::size_t reached = membership.shares(row, shares_.data());
    if (reached == 0) add(labels_[labels_.size() - 1], 1);
    for (std::size_t rank = 0; rank < reached; ++rank) {
      add(labels_[membership.representative(row, rank)], shares_[rank]);
    }
    tied_ = sums_.columns();
    for (const std::int64_t label : tied_) sums_.set(label, std::min(sums_[label], 1.0));
    keep_best([&](std::int64_t label) { return sums_[label]; });
    const std::int64_t lowest = *std::min_element(tied_.begin(), tied_.end());
    for (std::size_t rank = 0; rank < reached && tied_.size() > 1; ++rank) {
      const SparseRow own = labels_[membership.representative(row, rank)];
      keep_best([&](std::int64_t label) { return probability_in(own, label); });
    }
    const std::int64_t winner = *std::min_element(tied_.begin(), tied_.end());
    // One ulp makes the argmax of the probabilities agree.
    if (winner != lowest) sums_.set(winner, std::nextafter(sums_[winner], 1.0));
    return winner;
  }

  /// Of the last prediction.
  double probability(std::int64_t label) const { return sums_[label]; }
  const std::vector<std::int64_t>& possible_classes() const { return sums_.columns(); }

 private:
  void add(const SparseRow& label, double share) {
    for (std::size_t i = 0; i < label.size(); ++i) {
      sums_.add(label.columns[i], detail::unfused(share * label.values[i]));
    }
  }

  static double probability_in(const SparseRow& row, std::int64_t label) {
    const std::size_t place = detail::find_column(row, label);
    return place < row.size() ? row.values[place] : 0;
  }

  template <class Score>
  void keep_best(const Score& score) {
    double best = 0;
    for (const std::int64_t label : tied_) best = std::max(best, score(label));
    const auto beaten = [&](std::int64_t label) { return score(label) < best; };
    tied_.erase(std::remove_if(tied_.begin(), tied_.end(), beaten), tied_.end());
  }

  SparseRows labels_;
  std::vector<double> shares_;
  detail::RowSum sums_;
  std::vector<std::int64_t> tied_;
};

/// Calls use(row, winner, predictor) for every row, from several threads.
template <class Use>
void predict_each(const Membership& membership, const LabelMatrix& labels,
                  const Execution& execution, const Use& use) {
  parallel_blocks(
      execution, membership.rows, 1024, [&] { return Predictor(labels, membership.k); },
      [&](Predictor& predictor, std::size_t begin, std::size_t end) {
        for (std::size_t row = begin; row < end; ++row) {
          const std::int64_t winner = predictor.predict(membership, row);
          use(row, winner, predictor);
        }
      });
}

/// Writes one class for each row.
inline void predict(const Membership& membership, const LabelMatrix& labels, std::int64_t* classes,
                    const Execution& execution = {}) {
  predict_each(membership, labels, execution,
               [&](std::size_t row, std::int64_t winner, const Predictor& /*predictor*/) {
                 classes[row] = winner;
               });
}

/// Writes a row-major array of rows x classes.
inline void predict_probabilities(const Membership& membership, const LabelMatrix& labels,
                                  double* probabilities, const Execution& execution = {}) {
  predict_each(membership, labels, execution,
               [&](std::size_t row, std::int64_t /*winner*/, const Predictor& predictor) {
                 double* const out = probabilities + row * labels.classes;
                 std::fill(out, out + labels.classes, 0.0);
                 for (const std::int64_t label : predictor.possible_classes())
                   out[label] = predictor.probability(label);
               });
}

/// Compares predictions with true label rows. For each row it writes the predicted class and the
/// squared norm of the probabilities; for each entry of `truth`, the probability of that class.
inline void assess(const Membership& membership, const LabelMatrix& labels, const SparseRows& truth,
                   std::int64_t* classes, double* squared_norms, double* probabilities,
                   const Execution& execution = {}) {
  predict_each(membership, labels, execution,
               [&](std::size_t row, std::int64_t winner, const Predictor& predictor) {
                 classes[row] = winner;
                 squared_norms[row] = 0;
                 for (const std::int64_t label : predictor.possible_classes()) {
                   squared_norms[row] +=
                       predictor.probability(label) * predictor.probability(label);
                 }
                 for (std::int64_t at = truth.offsets[row]; at < truth.offsets[row + 1]; ++at) {
                   probabilities[at] = predictor.probability(truth.columns[at]);
                 }
               });
}

}  // namespace dbl
