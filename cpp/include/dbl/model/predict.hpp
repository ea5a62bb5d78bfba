// The one predict path for classes: h(x) = P(x) L, or its softmax.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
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
  /// The representatives' rows hold positive scores instead, and h(x) = softmax(P(x) L). It spans
  /// the classes of the last row, and one that a representative does not list scores 0.
  bool holds_scores = false;
  /// The factor W of a factored L: a row of class probabilities for each group. Column
  /// `classes + g` of `rows` is then the share of group g. Scores have no groups.
  DenseRows<double> groups{};
};

/// Predicts one row at a time, in time that follows the stored labels. One per thread.
class Predictor {
 public:
  Predictor(const LabelMatrix& labels, std::size_t k)
      : labels_(labels.rows),
        known_(labels.rows[labels.rows.size() - 1]),
        holds_scores_(labels.holds_scores),
        classes_(static_cast<std::int64_t>(labels.classes)),
        groups_(labels.groups),
        group_shares_(groups_.size()),
        shares_(k),
        sums_(labels.classes) {}

  /// Returns the most probable class. A tie goes to the class that the nearest representative
  /// prefers, then the next nearest, and at last to the lowest class.
  std::int64_t predict(const Membership& membership, std::size_t row) {
    sums_.clear();
    const std::size_t reached = membership.shares(row, shares_.data());
    if (reached == 0) add(known_, 1);
    for (std::size_t rank = 0; rank < reached; ++rank) {
      add(labels_[membership.representative(row, rank)], shares_[rank]);
    }
    add_groups();
    background_ = holds_scores_ && reached > 0 ? take_softmax() : 0;
    tied_ = sums_.columns();
    for (const std::int64_t label : tied_) sums_.set(label, std::min(sums_[label], 1.0));
    keep_best([&](std::int64_t label) { return sums_[label]; });
    const std::int64_t lowest = *std::min_element(tied_.begin(), tied_.end());
    for (std::size_t rank = 0; rank < reached && tied_.size() > 1; ++rank) {
      const SparseRow scores = labels_[membership.representative(row, rank)];
      keep_best([&](std::int64_t label) { return preference(scores, label); });
    }
    const std::int64_t winner = *std::min_element(tied_.begin(), tied_.end());
    // One ulp makes the argmax of the probabilities agree.
    if (winner != lowest) sums_.set(winner, std::nextafter(sums_[winner], 1.0));
    return winner;
  }

  /// These three describe the last prediction.
  double probability(std::int64_t label) const {
    if (sums_[label] > 0 || background_ == 0) return sums_[label];
    return probability_in(known_, label) > 0 ? background_ : 0;
  }

  void write_probabilities(Span<double> out) const {
    std::fill(out.begin(), out.end(), 0.0);
    for (std::size_t i = 0; i < known_.size() && background_ > 0; ++i)
      out.data()[known_.columns[i]] = background_;
    for (const std::int64_t label : sums_.columns()) out.data()[label] = sums_[label];
  }

  double squared_norm() const {
    double sum = background_ > 0 ? unscored() * background_ * background_ : 0;
    for (const std::int64_t label : sums_.columns()) sum += sums_[label] * sums_[label];
    return sum;
  }

 private:
  double unscored() const { return static_cast<double>(known_.size() - sums_.columns().size()); }

  /// Returns the probability of each class that scored 0.
  double take_softmax() {
    double top = 0;
    for (const std::int64_t label : sums_.columns()) top = std::max(top, sums_[label]);
    // No probability underflows to 0.
    const auto power = [&](double score) { return std::exp(std::max(score - top, -600.0)); };
    double total = unscored() * power(0);
    for (const std::int64_t label : sums_.columns()) {
      sums_.set(label, power(sums_[label]));
      total += sums_[label];
    }
    for (const std::int64_t label : sums_.columns()) sums_.set(label, sums_[label] / total);
    return power(0) / total;
  }

  std::size_t group_of(std::int64_t column) const {
    return static_cast<std::size_t>(column - classes_);
  }

  void add(const SparseRow& label, double share) {
    for (std::size_t i = 0; i < label.size(); ++i) {
      const double amount = detail::unfused(share * label.values[i]);
      if (label.columns[i] < classes_) {
        sums_.add(label.columns[i], amount);
      } else {
        group_shares_[group_of(label.columns[i])] += amount;
      }
    }
  }

  void add_groups() {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const double share = std::exchange(group_shares_[group], 0.0);
      const double* const chances = groups_[group].data();
      for (std::int64_t label = 0; label < classes_; ++label)
        sums_.add(label, detail::unfused(share * chances[label]));
    }
  }

  /// One representative's probability or score for a class.
  double preference(const SparseRow& row, std::int64_t label) const {
    double sum = probability_in(row, label);
    for (std::size_t i = row.size(); i > 0 && row.columns[i - 1] >= classes_; --i) {
      const double chance = groups_[group_of(row.columns[i - 1])].data()[label];
      sum += detail::unfused(row.values[i - 1] * chance);
    }
    return sum;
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
  SparseRow known_;
  bool holds_scores_;
  std::int64_t classes_;
  DenseRows<double> groups_;
  std::vector<double> group_shares_;
  double background_ = 0;
  std::vector<double> shares_;
  detail::RowSum sums_;
  std::vector<std::int64_t> tied_;
};

/// Calls use(row, winner, predictor) for every row, from several threads.
template <class Use>
void predict_each(const Membership& membership, const LabelMatrix& labels,
                  const Execution& execution, const Use& use) {
  parallel_blocks(
      execution, membership.rows, 1 + 1024 / (1 + labels.groups.size() * labels.classes / 1024),
      [&] { return Predictor(labels, membership.k); },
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
  predict_each(
      membership, labels, execution,
      [&](std::size_t row, std::int64_t /*winner*/, const Predictor& predictor) {
        predictor.write_probabilities({probabilities + row * labels.classes, labels.classes});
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
                 squared_norms[row] = predictor.squared_norm();
                 for (std::int64_t at = truth.offsets[row]; at < truth.offsets[row + 1]; ++at) {
                   probabilities[at] = predictor.probability(truth.columns[at]);
                 }
               });
}

}  // namespace dbl
