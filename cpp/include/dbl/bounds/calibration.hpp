// Guarantees for single predictions, from held-out scores. See docs/theory/guarantees.md.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "dbl/bounds/holdout.hpp"
#include "dbl/record.hpp"

namespace dbl {

/// What sets or intervals must cover. Without a `delta` that holds on average over holdouts.
struct Coverage {
  double share = 0.9;
  std::optional<double> delta = 0.05;
  /// For sets: within each true class, all at once.
  bool by_class = false;
  /// The caller's word that equal rows are independent draws.
  bool allow_repeats = false;
};

/// The highest score that a prediction set or an interval admits, for all rows or for each class.
/// It is infinite if the holdout cannot support the request.
struct Cutoffs {
  std::vector<double> scores;
  /// The held-out rows that count towards each cutoff, and the fewest that would do.
  std::vector<std::size_t> rows;
  std::size_t rows_needed = 0;
  /// Whether a set that would be empty takes the most probable class.
  bool fills_empty_sets = false;

  /// Marks the classes of a row's set. The score of a class is minus its probability.
  template <class Flag>
  void mark_set(Span<const double> probabilities, Flag* is_member) const {
    const std::size_t step = scores.size() > 1 ? 1 : 0;
    detail::require(step == 0 || scores.size() == probabilities.size(),
                    "the cutoffs are for other classes");
    std::size_t size = 0;
    for (std::size_t i = 0; i < probabilities.size(); ++i)
      size += is_member[i] = -probabilities[i] <= scores[i * step];
    if (size == 0 && fills_empty_sets)
      is_member[std::max_element(probabilities.begin(), probabilities.end()) -
                probabilities.begin()] = true;
  }
};

/// The top probability from which rows are answered. It is infinite if none may be.
struct ConfidenceRule {
  double threshold = infinity;
  /// As in Cutoffs.
  std::size_t rows = 0;
  std::size_t rows_needed = 0;
};

namespace detail {

/// Whether so few failures of n show that at most `alpha` of new rows fail.
inline bool are_few(std::size_t failures, std::size_t n, double alpha,
                    std::optional<double> delta) {
  const double expected = alpha * static_cast<double>(n);
  const auto count = static_cast<double>(failures);
  if (failures >= n) return false;
  // The margin undoes the rounding of a decimal, such as that of 0.29 x 100 to below 29.
  if (!delta) return count + 1 <= (alpha + epsilon) * static_cast<double>(n + 1);
  // Chernoff's bound settles most cases without the sum.
  if (count < expected - std::sqrt(-2 * expected * std::log(*delta))) return true;
  return count <= expected && log_binomial_tail(failures, n, alpha) <= std::log(*delta);
}

/// Returns the least n for which no failure is few enough.
inline std::size_t rows_for_a_cutoff(double alpha, std::optional<double> delta) {
  const double rows = delta ? std::log(*delta) / std::log1p(-alpha) : 1 / (alpha + epsilon) - 1;
  return static_cast<std::size_t>(std::clamp(std::ceil(rows), 1.0, 1e18));
}

/// The sum of some weights, and that of their squares.
struct Mass {
  double total = 0;
  double squares = 0;

  void add(double weight) { *this += {weight, weight * weight}; }
  void operator+=(const Mass& other) {
    total += other.total;
    squares += other.squares;
  }
};

/// Some held-out rows under uneven weights, which tell only as much as fewer rows would.
///
/// A row counts for the typical weight of all the rows, or of the failed ones if that is more. One
/// more failure of the heaviest weight is supposed, as by Fay and Feuer, since the few heavy rows
/// may all have been lucky. Equal weights give the plain counts.
struct WeightedRows {
  Mass all;
  Mass failed;
  double heaviest = 0;
  /// The weight of rows that count as failures unseen.
  double missing = 0;

  std::size_t count() const {
    return all.squares > 0 ? static_cast<std::size_t>(all.total / unit() + 1e-6) : 0;
  }

  bool pass(double alpha, std::optional<double> delta) const {
    const auto n = static_cast<double>(count());
    if (n == 0) return false;
    const double failures = (failed.total + missing) * (n / (all.total + missing)) +
                            std::max(heaviest / unit() - 1, 0.0);
    return are_few(static_cast<std::size_t>(std::ceil(std::min(failures, n) - 1e-6)), count(),
                   alpha, delta);
  }

 private:
  double unit() const {
    return std::max(all.squares / all.total,
                    (failed.squares + heaviest * heaviest) / (failed.total + heaviest));
  }
};

}  // namespace detail

/// One row of each held-out unit, by descending score. Its record is the section `calibration` of
/// docs/model-files.md.
///
/// If rows repeat, each result is the weaker of two: from all the rows, and from the new values
/// under the record's weights.
class Calibration {
 public:
  explicit Calibration(const Record& record)
      : record_(record), scores_(record.vector<double>("scores", -2, infinity)) {
    bool fits = !scores_.empty() && std::is_sorted(scores_.begin(), scores_.end(), std::greater());
    if (!record.is_null("classes")) {
      n_classes_ = record.count("n_classes");
      const auto unknown = static_cast<double>(n_classes_);
      thresholds_ = record.vector<double>("thresholds", 0, 2);
      classes_ = record.vector<std::int64_t>("classes", 0, unknown);
      predicted_ = record.vector<std::int64_t>("predicted", 0, unknown - 1);
      levels_ =
          record.vector<std::int64_t>("levels", 0, static_cast<double>(thresholds_.size()) - 1);
      fits = fits && n_classes_ < max_points && thresholds_.size() >= percentiles &&
             std::is_sorted(thresholds_.begin(), thresholds_.end(), std::greater()) &&
             classes_.size() == size() && predicted_.size() == size() && levels_.size() == size();
    }
    if (!record.is_null("weights")) {
      weights_ = record.matrix<double>("weights", 0, 1e12);
      missing_ = record.matrix<double>("missing", 0, 1e12);
      fits = fits && weights_.size() == (n_classes_ > 0 ? 2 : 1) && weights_.columns == size() &&
             missing_.size() == weights_.size() && missing_.columns == n_classes_ + 1;
    }
    record.require(fits, "the held-out rows do not fit together");
  }

  std::size_t size() const { return scores_.size(); }
  /// 0 for a regressor.
  std::size_t classes() const { return n_classes_; }

  Cutoffs cutoffs(const Coverage& coverage = {}) const {
    require_probability(coverage.share, "the coverage must be between 0 and 1");
    require_probability(coverage.delta.value_or(0.5), "delta must be between 0 and 1");
    detail::require(!coverage.by_class || n_classes_ > 0, "a regressor has no classes");
    const std::size_t parts = coverage.by_class ? n_classes_ : 1;
    const double alpha = std::min(1 - coverage.share, 1 - epsilon);
    std::optional<double> delta = coverage.delta;
    if (delta) *delta /= static_cast<double>(parts);
    Cutoffs result{std::vector(parts, -infinity), std::vector(parts, size()),
                   detail::rows_for_a_cutoff(alpha, delta), delta.has_value()};
    weaken(result, {}, coverage.by_class, alpha, delta);
    if (weights_.size() > 0 && !coverage.allow_repeats)
      weaken(result, guard(coverage.by_class), coverage.by_class, alpha, delta);
    return result;
  }

  /// With probability 1 - delta, at most `max_error` of the answered rows are wrong.
  ConfidenceRule confidence(double max_error = 0.01, double delta = 0.05,
                            bool allow_repeats = false) const {
    require_probability(max_error, "max_error must be between 0 and 1");
    require_probability(delta, "delta must be between 0 and 1");
    detail::require(n_classes_ > 0, "a regressor has no classes");
    ConfidenceRule rule{infinity, size(), detail::rows_for_a_cutoff(max_error, delta)};
    const Answers all = answers({});
    const Answers fresh = weights_.size() > 0 && !allow_repeats ? answers(guard(false)) : all;
    rule.rows = fresh.back().count();
    // The levels and their order are fixed by the number of rows alone, and the first failure ends
    // the test. The new values are fewer, so theirs starts further on.
    const std::size_t first_fresh = first_level(rule.rows, rule.rows_needed);
    for (std::size_t level = first_level(size(), rule.rows_needed); level < thresholds_.size();
         level = next_level(level)) {
      if (!all[level].pass(max_error, delta)) break;
      if (level < first_fresh) continue;
      if (!fresh[level].pass(max_error, delta)) break;
      rule.threshold = thresholds_[level];
    }
    return rule;
  }

 private:
  /// Threshold i is reached by i + 1 percent of the training rows. Lower ones may follow.
  static constexpr std::size_t percentiles = 100;

  /// For each threshold, the rows that reach it.
  using Answers = std::vector<detail::WeightedRows>;

  static void require_probability(double value, const char* fault) {
    detail::require(value > 0 && value < 1, fault);
  }

  /// Expects twice the needed rows to be answered, or in a small holdout half of the spare ones.
  /// Where few are needed it expects 100, or a quarter of all, lest two mistakes end the test.
  std::size_t first_level(std::size_t rows, std::size_t needed) const {
    if (rows <= needed) return thresholds_.size() - 1;
    const double least = static_cast<double>(needed) / static_cast<double>(rows);
    const double steady = std::min(100 / static_cast<double>(rows), 0.25);
    const double share = std::min(std::max(2 * least, steady), (1 + least) / 2);
    return static_cast<std::size_t>(std::ceil(percentiles * share)) - 1;
  }

  /// Long steps at first, while a few unlucky rows could end the test, and short ones at last.
  static std::size_t next_level(std::size_t level) {
    return level + 1 + (percentiles - 1 - std::min(level, percentiles - 1)) / 10;
  }

  /// A weight for each row, and the missing weight of each class. Empty ones count every row once.
  struct Weighting {
    Span<const double> weights;
    Span<const double> missing;

    double of(std::size_t row) const { return weights.empty() ? 1 : weights[row]; }
  };

  Weighting guard(bool by_class) const {
    return {weights_[by_class ? 1 : 0], missing_[by_class ? 1 : 0]};
  }

  Answers answers(const Weighting& weighting) const {
    Answers result(thresholds_.size());
    for (std::size_t row = 0; row < size(); ++row) {
      detail::WeightedRows& rows = result[static_cast<std::size_t>(levels_[row])];
      rows.all.add(weighting.of(row));
      if (predicted_[row] != classes_[row]) rows.failed.add(weighting.of(row));
      result[0].heaviest = std::max(result[0].heaviest, weighting.of(row));
    }
    for (const double weight : weighting.missing) result[0].missing += weight;
    for (std::size_t level = 1; level < thresholds_.size(); ++level) {
      result[level].all += result[level - 1].all;
      result[level].failed += result[level - 1].failed;
      result[level].heaviest = result[0].heaviest;
      result[level].missing = result[0].missing;
    }
    return result;
  }

  /// Raises each cutoff to the lowest score that has only few rows above it.
  void weaken(Cutoffs& result, const Weighting& weighting, bool by_class, double alpha,
              std::optional<double> delta) const {
    const std::size_t parts = result.scores.size();
    const auto part_of = [&](std::size_t row) {
      return by_class ? static_cast<std::size_t>(classes_[row]) : 0;
    };
    std::vector<detail::WeightedRows> rows(parts + 1);  // the last is for unknown classes
    for (std::size_t row = 0; row < size(); ++row) {
      detail::WeightedRows& part = rows[part_of(row)];
      part.all.add(weighting.of(row));
      part.heaviest = std::max(part.heaviest, weighting.of(row));
    }
    for (std::size_t i = 0; i < weighting.missing.size(); ++i)
      rows[by_class ? i : 0].missing += weighting.missing[i];
    for (std::size_t part = 0; part < parts; ++part)
      result.rows[part] = std::min(result.rows[part], rows[part].count());
    std::vector<double> cutoffs(parts + 1, infinity);
    std::vector<bool> has_ended(parts + 1);
    for (std::size_t row = 0; row < size(); ++row) {
      const std::size_t part = part_of(row);
      if (weighting.of(row) == 0 || has_ended[part]) continue;
      has_ended[part] = !rows[part].pass(alpha, delta);
      if (!has_ended[part]) cutoffs[part] = scores_[row];
      rows[part].failed.add(weighting.of(row));
    }
    for (std::size_t part = 0; part < parts; ++part)
      result.scores[part] = std::max(result.scores[part], cutoffs[part]);
  }

  Record record_;
  Span<const double> scores_, thresholds_;
  DenseRows<double> weights_, missing_;  // for statements on all the rows, and then on a class
  std::size_t n_classes_ = 0;
  Span<const std::int64_t> classes_, predicted_, levels_;
};

}  // namespace dbl
