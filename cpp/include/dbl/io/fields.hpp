// A row of a table as an application holds it: named values, in any order.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "dbl/encode/cells.hpp"

namespace dbl {

/// The value of one column. Text is UTF-8, is borrowed, and is read as read_cell() says.
struct Field {
  /// A gap.
  Field(std::string_view column, std::nullptr_t /*gap*/) : name(column) {}
  Field(std::string_view column, std::string_view words)
      : name(column), kind(CellKind::text), text(words) {}
  /// NaN is a gap.
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Field(std::string_view column, Number value)
      : name(column), kind(CellKind::number), number(static_cast<double>(value)) {}
  Field(std::string_view column, std::chrono::system_clock::time_point time)
      : Field(column, std::chrono::duration<double>(
                          std::chrono::floor<std::chrono::microseconds>(time.time_since_epoch()))
                          .count()) {
    kind = CellKind::time;
  }

  std::string_view name;
  CellKind kind = CellKind::gap;
  double number = 0;
  std::string_view text;
};

using Fields = Span<const Field>;

/// The columns of the frame that a model was fitted on.
struct Schema {
  /// Empty if it was no frame.
  std::vector<std::string> names;
  /// A bit for each CellKind that a column had. Empty if all had only numbers.
  std::vector<unsigned> kinds;
};

namespace detail {

inline void append_code_points(std::string_view text, std::vector<std::uint32_t>& symbols) {
  constexpr const char* fault = "the query is not UTF-8";
  constexpr std::array<std::uint32_t, 4> least{0, 0x80, 0x800, 0x10000};
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<std::uint8_t>(text[at++]);
    const std::size_t more = 0U + (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0);
    require(more == 0 || (lead >= 0xC0 && lead < 0xF8 && more <= text.size() - at), fault);
    std::uint32_t symbol = more == 0 ? lead : lead & (0x3FU >> more);
    for (std::size_t i = 0; i < more; ++i) {
      const auto byte = static_cast<std::uint8_t>(text[at++]);
      require(byte >> 6 == 2, fault);
      symbol = symbol << 6 | (byte & 0x3FU);
    }
    require(symbol >= least[more] && symbol <= 0x10FFFF, fault);
    symbols.push_back(symbol);
  }
}

/// Checks fields against a schema, as Python's predict does a dict, and makes one row of them.
class FieldReader {
 public:
  explicit FieldReader(const Schema& schema)
      : schema_(&schema),
        numbers_(schema.names.size()),
        values_(numbers_),
        kinds_(numbers_.size()) {}

  /// Fields of other names are ignored. The result is valid until the next call.
  Cells read(Fields fields) {
    require(!values_.empty(), "this model's file names no columns, so it takes no fields");
    symbols_.clear();
    offsets_.assign(1, 0);
    for (std::size_t column = 0; column < values_.size(); ++column) {
      const Cell cell = cell_of(find(fields, column));
      if (std::isinf(cell.number)) refuse(column, "must be finite or missing");
      kinds_[column] = std::isnan(cell.number) ? CellKind::gap : cell.kind;
      if (!accepts(column, kinds_[column])) refuse(column, "had no such kind of value in the fit");
      numbers_[column] = kinds_[column] == CellKind::number ? cell.number : std::nan("");
      values_[column] = cell.kind == CellKind::text ? static_cast<double>(column) : cell.number;
      offsets_.push_back(static_cast<std::int64_t>(symbols_.size()));
    }
    return {{values_.data(), 1, values_.size()},
            kinds_.data(),
            {offsets_.data(), symbols_.data(), values_.size()}};
  }

  /// The last row, with NaN for each cell that is no number.
  Span<const double> numbers() const { return numbers_; }

 private:
  /// Fields in the order of the columns need no search.
  const Field& find(Fields fields, std::size_t column) const {
    const auto is_named = [&](const Field& field) { return field.name == schema_->names[column]; };
    if (column < fields.size() && is_named(fields[column])) return fields[column];
    const Field* const found = std::find_if(fields.begin(), fields.end(), is_named);
    if (found == fields.end()) refuse(column, "has no field; give nullptr for a gap");
    return *found;
  }

  Cell cell_of(const Field& field) {
    if (field.kind != CellKind::text) return {field.kind, field.number};
    const std::size_t start = symbols_.size();
    append_code_points(field.text, symbols_);
    return read_cell({symbols_.data() + start, symbols_.size() - start});
  }

  /// A column that had text, or only gaps, takes anything. Any column takes a gap.
  bool accepts(std::size_t column, CellKind kind) const {
    const auto bit = [](CellKind of) { return 1U << static_cast<unsigned>(of); };
    const unsigned known = schema_->kinds.empty() ? bit(CellKind::number) : schema_->kinds[column];
    return kind == CellKind::gap || known == bit(CellKind::gap) ||
           (known & (bit(CellKind::text) | bit(kind))) != 0;
  }

  [[noreturn]] void refuse(std::size_t column, const char* fault) const {
    throw std::invalid_argument("column '" + schema_->names[column] + "' " + fault);
  }

  const Schema* schema_;
  std::vector<double> numbers_;
  std::vector<double> values_;
  std::vector<CellKind> kinds_;
  std::vector<std::uint32_t> symbols_;
  std::vector<std::int64_t> offsets_;
};

}  // namespace detail
}  // namespace dbl
