// One point as an application holds it, and its conversion to what a searcher reads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "dbl/metrics/graph.hpp"
#include "dbl/model/model.hpp"

namespace dbl {

/// A row of numbers, a string, a node or a series. A string is UTF-8, unless the model was fitted
/// on bytes. A series is a matrix of steps x channels, or a row if it has one channel.
using Query = std::variant<Span<const double>, Span<const float>, SparseRow, std::string_view,
                           NodeId, DenseRows<double>>;

namespace detail {

/// Checks the queries of one model, and presents each as a set of one point.
class QueryReader {
 public:
  explicit QueryReader(const Model& model)
      : columns_(model.columns()), allows_gaps_(model.allows_gaps()) {
    const Record points = model.record().child("points");
    takes_strings_ = points.text("type") == "strings";
    takes_series_ = points.text("type") == "series";
    takes_bytes_ = takes_strings_ && points.flag("are_bytes");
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

  Strings as_set(std::string_view text) {
    symbols_.clear();
    for (std::size_t at = 0; at < text.size();)
      symbols_.push_back(takes_bytes_ ? static_cast<std::uint8_t>(text[at++]) : decode(text, at));
    offsets_[1] = static_cast<std::int64_t>(symbols_.size());
    return {offsets_.data(), symbols_.data(), 1};
  }

  static std::uint32_t decode(std::string_view text, std::size_t& at) {
    const auto lead = static_cast<std::uint8_t>(text[at++]);
    if (lead < 0x80) return lead;
    constexpr const char* fault = "the query is not UTF-8";
    constexpr std::array<std::uint32_t, 4> least{0, 0x80, 0x800, 0x10000};
    const std::size_t more = 1U + (lead >= 0xE0) + (lead >= 0xF0);
    require(lead >= 0xC0 && lead < 0xF8 && more <= text.size() - at, fault);
    std::uint32_t symbol = lead & (0x3FU >> more);
    for (std::size_t i = 0; i < more; ++i) {
      const auto byte = static_cast<std::uint8_t>(text[at++]);
      require(byte >> 6 == 2, fault);
      symbol = symbol << 6 | (byte & 0x3FU);
    }
    require(symbol >= least[more] && symbol <= 0x10FFFF, fault);
    return symbol;
  }

  std::size_t columns_;
  bool allows_gaps_;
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
    require(!is_string && !is_node && !is_matrix, "this model takes a row of numbers");
  else if (takes_series_)
    require(!is_string && !is_node && !std::holds_alternative<SparseRow>(query),
            "this model takes a series");
  else if (takes_strings_)
    require(is_string, "this model takes a string");
  else
    require(is_node, "this model takes a node of its graph");
  return std::visit([this](const auto& point) -> AnyPoints { return this->as_set(point); }, query);
}

}  // namespace detail
}  // namespace dbl
