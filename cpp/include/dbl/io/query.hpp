// One point as an application holds it, and its conversion to what a searcher reads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "dbl/io/fields.hpp"
#include "dbl/metrics/graph.hpp"
#include "dbl/model/model.hpp"

namespace dbl {

/// A row of numbers or of fields, a string, a node or a series. A string is UTF-8, unless the
/// representatives are bytes. A series is a matrix of steps x channels, or a row if it has one
/// channel.
using Query = std::variant<Span<const double>, Span<const float>, SparseRow, std::string_view,
                           NodeId, DenseRows<double>, Fields>;

namespace detail {

/// Checks the queries of one model, and presents each as a set of one point.
class QueryReader {
 public:
  /// Takes a Model or a CommitteeModel. The schema outlives this.
  template <class AnyModel>
  QueryReader(const AnyModel& model, const Schema& schema)
      : columns_(model.columns()), allows_gaps_(model.allows_gaps()), fields_(schema) {
    const Record& record = model.record();
    takes_cells_ = !record.is_null("embedding") && !record.child("embedding").is_null("encoder");
    if (takes_cells_) {
      takes_strings_ = columns_ == 0;
    } else if (columns_ == 0) {
      const Record points = record.child("points");
      takes_strings_ = points.text("type") == "strings";
      takes_series_ = points.text("type") == "series";
      takes_bytes_ = takes_strings_ && points.flag("are_bytes");
    }
  }

  /// The result is valid until the next call, and while the query lives.
  AnyPoints read(const Query& query);

 private:
  static Ids as_set(const NodeId& node) { return {&node, 1}; }

  template <class T>
  const T* finite(Span<const T> values) const {
    require(all_finite(values, allows_gaps_), "a query's values must be finite");
    return values.data();
  }

  template <class T>
  AnyPoints as_set(Span<const T> row) {
    if (takes_series_) {
      steps_.assign(row.begin(), row.end());
      return as_set(DenseRows<double>{steps_.data(), steps_.size(), 1});
    }
    require(row.size() == columns_, "the query has the wrong number of columns");
    return DenseRows<T>{finite(row), 1, row.size()};
  }

  SeriesSet as_set(const DenseRows<double>& steps) {
    require(steps.size() > 0, "a series needs at least one step");
    finite(Span(steps.values, steps.size() * steps.columns));
    offsets_[1] = static_cast<std::int64_t>(steps.size());
    return {offsets_.data(), steps, 1};
  }

  SparseRows as_set(const SparseRow& row) {
    require(ascends_below({row.columns, row.size()}, columns_),
            "the query's columns must ascend, within the model's");
    offsets_[1] = static_cast<std::int64_t>(row.size());
    return {offsets_.data(), row.columns, finite(Span(row.values, row.size())), 1};
  }

  AnyPoints as_set(Fields fields) {
    const Cells cells = fields_.read(fields);
    return takes_cells_ ? cells : as_set(fields_.numbers());
  }

  Strings as_set(std::string_view text) {
    symbols_.clear();
    if (takes_bytes_) {
      for (const char byte : text) symbols_.push_back(static_cast<std::uint8_t>(byte));
    } else {
      append_code_points(text, symbols_);
    }
    offsets_[1] = static_cast<std::int64_t>(symbols_.size());
    return {offsets_.data(), symbols_.data(), 1};
  }

  std::size_t columns_;
  bool allows_gaps_;
  FieldReader fields_;
  bool takes_cells_ = false;
  bool takes_series_ = false;
  bool takes_strings_ = false;
  bool takes_bytes_ = false;
  std::vector<std::uint32_t> symbols_;
  std::vector<double> steps_;
  std::array<std::int64_t, 2> offsets_{};
};

inline AnyPoints QueryReader::read(const Query& query) {
  const bool is_string = std::holds_alternative<std::string_view>(query);
  const bool is_node = std::holds_alternative<NodeId>(query);
  const bool is_matrix = std::holds_alternative<DenseRows<double>>(query);
  if (columns_ > 0)
    require(!is_string && !is_node && !is_matrix, "this model takes a row of numbers or fields");
  else if (takes_series_)
    require(!is_string && !is_node && !std::holds_alternative<SparseRow>(query) &&
                !std::holds_alternative<Fields>(query),
            "this model takes a series");
  else if (takes_strings_)
    require(is_string, "this model takes a string");
  else
    require(is_node, "this model takes a node of its graph");
  return std::visit([this](const auto& point) -> AnyPoints { return this->as_set(point); }, query);
}

}  // namespace detail
}  // namespace dbl
