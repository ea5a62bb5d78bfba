// The points, the sharing and the labels of a model, as checked views of their records.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>

#include "dbl/any_points.hpp"
#include "dbl/model/neighborhoods.hpp"
#include "dbl/model/predict.hpp"
#include "dbl/model/regression.hpp"
#include "dbl/record.hpp"

namespace dbl::detail {

inline BitRows read_bits(const Record& record) {
  const BitRows bits{record.matrix<std::uint32_t>("words"), record.count("n_columns")};
  record.require(bits.words.columns == divide_up(bits.columns, 32),
                 "the words do not fit the columns");
  for (std::size_t i = 0; i < bits.size() && bits.columns % 32 != 0; ++i)
    record.require(bits.words[i].end()[-1] >> bits.columns % 32 == 0, "a spare bit is set");
  return bits;
}

inline SeriesSet read_series(const Record& record) {
  const auto steps = record.matrix<double>("steps");
  const auto offsets = record.offsets(steps.size());
  record.require(std::adjacent_find(offsets.begin(), offsets.end()) == offsets.end(),
                 "a series is empty");
  return {offsets.data(), steps, offsets.size() - 1};
}

/// Dense values are left for require_finite(), since the metric decides whether they may be NaN.
inline AnyPoints read_points(const Record& record) {
  const std::string type = record.text("type");
  if (type == "ids") return record.vector<std::int64_t>("values");
  if (type == "sparse") return record.sparse(record.count("n_columns"), -largest_finite);
  if (type == "dense" && record.holds<float>("values"))
    return record.unchecked_matrix<float>("values");
  if (type == "dense") return record.unchecked_matrix<double>("values");
  if (type == "bits") return read_bits(record);
  if (type == "series") return read_series(record);
  record.require(type == "strings", "its type is unknown");
  const auto symbols =
      record.vector<std::uint32_t>("symbols", 0, record.flag("are_bytes") ? 0xFF : 0x10FFFF);
  const auto offsets = record.offsets(symbols.size());
  return Strings{offsets.data(), symbols.data(), offsets.size() - 1};
}

inline void require_finite(const Record& record, const AnyPoints& points, bool allows_gaps) {
  if (record.text("type") != "dense") return;
  const auto is_finite = [&](const auto& rows) {
    return all_finite(Span(rows.values, rows.size() * rows.columns), allows_gaps);
  };
  record.require(std::visit(is_finite, narrowed<AnyDenseRows>(points)),
                 "values has a value that is out of range");
}

inline Sharing read_sharing(const Record& record) {
  const std::map<std::string, Weights> rules{{"uniform", Weights::uniform},
                                             {"distance", Weights::distance},
                                             {"softmax", Weights::softmax}};
  const auto rule = rules.find(record.text("weights"));
  record.require(rule != rules.end(), "the weights are unknown");
  return {record.count("n_neighbors"), rule->second, record.number("sharpness", 0, 1e30)};
}

inline LabelMatrix read_class_labels(const Record& record) {
  const std::size_t width = record.child("rows").count("n_columns");
  const SparseRows rows = record.child("rows").sparse(width, 0, 1e100);
  const auto groups = record.matrix<double>("groups", 0, 2);
  const bool holds_scores = record.flag("holds_scores");
  record.require(groups.rows == 0 || (!holds_scores && groups.rows + groups.columns == width),
                 "the groups do not fit the rows");
  const auto check_sum = [&](const double* values, std::size_t count, bool are_scores) {
    const double sum = std::accumulate(values, values + count, 0.0);
    record.require(are_scores ? sum > 1e-100 : std::abs(sum - 1) < 1e-3,
                   "probabilities do not add up to 1");
  };
  for (std::size_t i = 0; i < rows.size(); ++i)
    check_sum(rows[i].values, rows[i].size(), holds_scores && i + 1 < rows.size());
  for (std::size_t i = 0; i < groups.size(); ++i)
    check_sum(groups[i].data(), groups.columns, false);
  return {rows, width - groups.rows, holds_scores, groups};
}

inline TargetLabels read_target_labels(const Record& record) {
  record.require(record.text("type") == "targets", "its type is unknown");
  const TargetLabels labels{
      record.matrix<double>("rows"), record.vector<double>("lowest", -infinity),
      record.vector<double>("highest", -largest_finite, infinity), record.matrix<double>("basis")};
  const auto& [rows, lowest, highest, basis] = labels;
  record.require(!lowest.empty() && std::equal(lowest.begin(), lowest.end(), highest.begin(),
                                               highest.end(), std::less_equal<>()),
                 "the range is not one");
  record.require((rows.columns == basis.rows || rows.columns == basis.rows + lowest.size()) &&
                     (basis.rows == 0 || basis.columns == lowest.size()),
                 "the rows do not fit the basis");
  return labels;
}

}  // namespace dbl::detail
