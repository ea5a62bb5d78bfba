// One point as an application holds it, and its conversion to what a searcher reads.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "dbl/io/model_file.hpp"
#include "dbl/metrics/graph.hpp"

namespace dbl {

/// A row of numbers, a string or a node. A string is UTF-8, unless the model was fitted on bytes.
using Query =
    std::variant<Span<const double>, Span<const float>, SparseRow, std::string_view, NodeId>;

namespace detail {

/// Checks and converts queries. Each result is a set of one point, valid until the next call.
class QueryReader {
 public:
  DenseRows<double> dense(const Query& query, std::size_t width) {
    values_.clear();
    visit_row(query, width, [&](std::size_t column, double value) {
      values_.resize(column);
      values_.push_back(value);
    });
    values_.resize(width);
    return {values_.data(), 1, width};
  }

  SparseRows sparse(const Query& query, std::size_t width) {
    row_.clear();
    visit_row(query, width, [&](std::size_t column, double value) {
      if (value != 0) row_.append(static_cast<std::int64_t>(column), value);
    });
    row_.end_row();
    return row_.view();
  }

  Strings text(const Query& query, bool are_bytes) {
    const auto* const text = std::get_if<std::string_view>(&query);
    require(text != nullptr, "this model takes a string");
    symbols_.clear();
    for (std::size_t at = 0; at < text->size();)
      symbols_.push_back(are_bytes ? static_cast<std::uint8_t>((*text)[at++]) : decode(*text, at));
    offsets_[1] = static_cast<std::int64_t>(symbols_.size());
    return {offsets_.data(), symbols_.data(), 1};
  }

  static Span<const NodeId> node(const Query& query, std::size_t nodes) {
    const NodeId* const id = std::get_if<NodeId>(&query);
    require(id != nullptr && *id >= 0 && static_cast<std::size_t>(*id) < nodes,
            "this model takes a node of its graph");
    return {id, 1};
  }

 private:
  template <class Use>
  static void visit_row(const Query& query, std::size_t width, const Use& use) {
    const auto checked = [&](std::size_t column, double value) {
      require(std::isfinite(value), "a query's values must be finite");
      use(column, value);
    };
    const auto visit_dense = [&](const auto& row) {
      require(row.size() == width, "the query has the wrong number of columns");
      for (std::size_t column = 0; column < width; ++column) checked(column, row[column]);
    };
    if (const auto* doubles = std::get_if<Span<const double>>(&query)) return visit_dense(*doubles);
    if (const auto* singles = std::get_if<Span<const float>>(&query)) return visit_dense(*singles);
    const auto* const row = std::get_if<SparseRow>(&query);
    require(row != nullptr, "this model takes a row of numbers");
    require(ascends_below({row->columns, row->size()}, width),
            "the query's columns must ascend, within the model's");
    for (std::size_t i = 0; i < row->size(); ++i)
      checked(static_cast<std::size_t>(row->columns[i]), row->values[i]);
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

  std::vector<double> values_;
  SparseMatrix row_;
  std::vector<std::uint32_t> symbols_;
  std::array<std::int64_t, 2> offsets_{};
};

}  // namespace detail
}  // namespace dbl
