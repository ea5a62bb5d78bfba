// The encoder: from rows of numbers, times, text and gaps, or from strings, to sparse features.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "dbl/any_points.hpp"
#include "dbl/encode/keys.hpp"
#include "dbl/parallel.hpp"
#include "dbl/record.hpp"

namespace dbl {
namespace detail {

template <class T>
Cell cell_at(const DenseRows<T>& rows, std::size_t row, std::size_t column) {
  const double value = rows[row][column];
  return {std::isnan(value) ? CellKind::gap : CellKind::number, value};
}

inline Cell cell_at(const SparseRows& rows, std::size_t row, std::size_t column) {
  const std::size_t place = find_column(rows[row], static_cast<std::int64_t>(column));
  const double value = place < rows[row].size() ? rows[row].values[place] : 0;
  return cell_at(DenseRows<double>{&value, 1, 1}, 0, 0);
}

inline Cell cell_at(const Strings& strings, std::size_t row, std::size_t /*column*/) {
  return {CellKind::text, 0, strings[row]};
}

inline Cell cell_at(const Cells& cells, std::size_t row, std::size_t column) {
  const CellKind kind = cells.kinds[row * cells.values.columns + column];
  const double value = cells.values[row][column];
  return {kind, value,
          kind == CellKind::text ? cells.texts[static_cast<std::size_t>(value)] : Text()};
}

using Encodable = std::variant<DenseRows<float>, DenseRows<double>, SparseRows, Strings, Cells>;

}  // namespace detail

/// A list of parts, each of which reads one column in one way and has a feature for each of its
/// ascending marks. A part that reads a number shares 1 between the two marks around it, so that a
/// linear map of the features is a curve; with a single mark it gives the offset from that. A part
/// that reads keys has those as its marks. It borrows the arrays of its record.
class Encoder {
 public:
  /// The memory that apply() works in.
  struct Scratch {
    KeyFinder keys;
    std::vector<std::int64_t> found;
    /// For each row, the share of a part's keys that were not found, summed over the parts.
    std::vector<float> unknown;
  };

  /// `columns` is the width of a row, or 0 for strings.
  Encoder(const Record& record, std::size_t columns)
      : columns_(columns),
        marks_(record.vector<double>("marks")),
        weights_(record.vector<float>("weights", 1e-3, 1e3)),
        folding_(record.matrix<std::uint32_t>("folding")) {
    const auto offsets = record.offsets(marks_.size());
    const auto last_column = static_cast<double>(std::max<std::size_t>(columns, 1) - 1);
    const auto sources = record.vector<std::int64_t>("columns", 0, last_column);
    const auto readings =
        record.vector<std::int64_t>("readings", 0, static_cast<double>(Reading::positions));
    record.require(sources.size() + 1 == offsets.size() && readings.size() == sources.size() &&
                       weights_.size() == marks_.size() && marks_.size() < max_points / 4,
                   "the parts do not fit the marks");
    std::size_t n_slots = 2;
    while (n_slots < 3 * marks_.size()) n_slots *= 2;
    slots_.assign(n_slots, no_point);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      parts_.push_back({static_cast<std::size_t>(sources[i]), static_cast<Reading>(readings[i]),
                        static_cast<std::size_t>(offsets[i]),
                        static_cast<std::size_t>(offsets[i + 1])});
      index(parts_.back(), record);
    }
  }

  std::size_t features() const { return marks_.size(); }

  /// Replaces the rows of `out` with those of the points. A row's features ascend.
  void apply(const AnyPoints& points, Scratch& scratch, SparseMatrix& out,
             const Execution& execution = {}) const {
    const bool are_strings = std::holds_alternative<Strings>(points);
    detail::require(
        are_strings ? columns_ == 0 : columns_ > 0 && columns_of(points, columns_) == columns_,
        "a row has the wrong number of columns");
    out.clear();
    scratch.unknown.assign(size_of(points), 0);
    const auto encode = [&](const auto& rows) {
      parallel_for(execution.serial(), rows.size(), 64, [&](std::size_t row) {
        for (const Part& part : parts_)
          append(part, detail::cell_at(rows, row, part.column), scratch, out);
        out.end_row();
      });
    };
    std::visit(encode, narrowed<detail::Encodable>(points));
  }

 private:
  /// Its features and marks are those from `first` up to `end`.
  struct Part {
    std::size_t column;
    Reading reading;
    std::size_t first;
    std::size_t end;
  };

  void index(const Part& part, const Record& record) {
    record.require(part.first < part.end, "a part has no marks");
    for (std::size_t feature = part.first; feature < part.end; ++feature) {
      const double mark = marks_[feature];
      record.require(feature == part.first || marks_[feature - 1] / 2 < mark / 2,
                     "the marks do not ascend");
      if (part.reading < Reading::category) continue;
      record.require(mark >= 0 && mark < 0x1p52, "a key is out of range");
      slots_[slot_of(part, mark)] = static_cast<PointId>(feature);
    }
  }

  /// Returns the slot that holds the key's feature, or else the free one where it would go.
  std::size_t slot_of(const Part& part, double key) const {
    const auto start = static_cast<std::size_t>(static_cast<std::int64_t>(key)) / 8;
    for (std::size_t step = start + part.first * 0x9E3779B1;; ++step) {
      const std::size_t slot = step & (slots_.size() - 1);
      const PointId feature = slots_[slot];
      if (feature == no_point ||
          (marks_[feature] == key && feature >= part.first && feature < part.end))
        return slot;
    }
  }

  void append(const Part& part, const Cell& cell, Scratch& scratch, SparseMatrix& out) const {
    if (part.reading >= Reading::category) return append_keys(part, cell, scratch, out);
    if (cell.kind != (part.reading == Reading::number ? CellKind::number : CellKind::time)) return;
    const double half =
        number_in(part.reading, cell.number) / 2;  // so that no difference overflows
    auto feature = part.first;
    if (part.end == part.first + 1) {
      return out.append(static_cast<std::int64_t>(feature),
                        2 * std::clamp(half - marks_[feature] / 2, -8e307, 8e307));
    }
    for (std::size_t count = part.end - part.first - 1; count > 1; count -= count / 2)
      feature += marks_[feature + count / 2] / 2 <= half ? count / 2 : 0;
    const double below = marks_[feature] / 2;
    const double share = (half - below) / (marks_[feature + 1] / 2 - below);
    if (share < 1) out.append(static_cast<std::int64_t>(feature), std::min(1 - share, 1.0));
    if (share > 0) out.append(static_cast<std::int64_t>(feature + 1), std::min(share, 1.0));
  }

  static double number_in(Reading reading, double value) {
    constexpr double day = 86'400;
    const auto within = [](double count, double period) {
      return count - period * std::floor(count / period);
    };
    if (reading == Reading::hour) return within(value, day) / 3600;
    if (reading == Reading::weekday) return within(std::floor(value / day) + 3, 7);  // from Monday
    return reading == Reading::season ? within(value / (365.2425 * day), 1) : value;
  }

  /// The features of the known keys have their weights, scaled to a length of 1. An unknown
  /// category counts as a gap.
  void append_keys(const Part& part, const Cell& cell, Scratch& scratch, SparseMatrix& out) const {
    std::vector<std::int64_t>& found = scratch.found;
    found.clear();
    std::size_t n_keys = 0;
    const auto look_up = [&](double key) {
      ++n_keys;
      const PointId feature = slots_[slot_of(part, key)];
      if (feature != no_point) found.push_back(feature);
    };
    scratch.keys.find(part.reading, cell, folding_, look_up);
    if (found.size() < n_keys && part.reading != Reading::exact)
      scratch.unknown[out.rows()] +=
          static_cast<float>(n_keys - found.size()) / static_cast<float>(n_keys);
    if (found.empty() && part.reading == Reading::category) look_up(KeyFinder::gap_key);
    if (found.size() == 1) return out.append(found[0], 1);
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    const auto weight = [&](std::int64_t feature) -> double {
      return weights_[static_cast<std::size_t>(feature)];
    };
    double squares = 0;
    for (const std::int64_t feature : found) squares += weight(feature) * weight(feature);
    const double scale = 1 / std::sqrt(std::max(squares, epsilon));
    for (const std::int64_t feature : found) out.append(feature, scale * weight(feature));
  }

  std::size_t columns_;
  Span<const double> marks_;
  Span<const float> weights_;
  FoldingTable folding_;
  std::vector<Part> parts_;
  std::vector<PointId> slots_;  // a hash table of the features that have keys
};

}  // namespace dbl
