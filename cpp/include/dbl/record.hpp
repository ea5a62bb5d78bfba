// Named values: the form in which metrics and models pass between Python, files and the core.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "dbl/points.hpp"

namespace dbl {
namespace detail {

/// NaN is in no range.
template <class Values>
bool all_within(const Values& values, double least, double most) {
  return std::all_of(values.begin(), values.end(), [&](auto value) {
    return static_cast<double>(value) >= least && static_cast<double>(value) <= most;
  });
}

/// Whether no value is infinite and, unless gaps are allowed, none is NaN.
template <class Values>
bool all_finite(const Values& values, bool allows_gaps) {
  return std::all_of(values.begin(), values.end(), [&](auto value) {
    return allows_gaps ? !std::isinf(value) : std::isfinite(value);
  });
}

inline bool ascends_below(Span<const std::int64_t> columns, std::size_t width) {
  return std::adjacent_find(columns.begin(), columns.end(), std::greater_equal<>()) ==
             columns.end() &&
         (columns.empty() ||
          (columns[0] >= 0 && static_cast<std::size_t>(columns.end()[-1]) < width));
}

}  // namespace detail

/// A tree of named scalars and arrays. It may come from a damaged file, so every getter checks the
/// type and the range, and throws std::invalid_argument with the path of a faulty field.
///
/// Copies share the arrays, and the views that getters return are valid while any copy lives.
class Record {
 public:
  /// An array in C order, which `owner` keeps alive.
  struct Array {
    std::shared_ptr<const void> owner;
    std::variant<const float*, const double*, const std::int64_t*, const std::uint32_t*> values;
    std::vector<std::size_t> shape;
  };
  using Child = std::shared_ptr<const Record>;
  using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Child>;

  std::map<std::string, Value> fields;

  void require(bool condition, const char* fault) const {
    if (!condition) throw std::invalid_argument(path_ + fault);
  }

  bool has(const std::string& key) const { return fields.count(key) > 0; }
  bool is_null(const std::string& key) const { return at(key).index() == 0; }
  bool flag(const std::string& key) const { return get<bool>(key); }
  std::string text(const std::string& key) const { return get<std::string>(key); }

  Record child(const std::string& key) const {
    Record result = *get<Child>(key);
    result.path_ = path_ + key + ": ";
    return result;
  }

  /// A positive integer.
  std::size_t count(const std::string& key) const {
    const std::int64_t value = get<std::int64_t>(key);
    check(value > 0 && value <= std::int64_t{1} << 62, key, "is out of range");
    return static_cast<std::size_t>(value);
  }

  double number(const std::string& key, double least, double most) const {
    const auto* const whole = std::get_if<std::int64_t>(&at(key));
    const double value = whole != nullptr ? static_cast<double>(*whole) : get<double>(key);
    check(value >= least && value <= most, key, "is out of range");
    return value;
  }

  template <class T>
  bool holds(const std::string& key) const {
    return std::holds_alternative<const T*>(get<Array>(key).values);
  }

  /// The caller checks the values.
  template <class T>
  DenseRows<T> unchecked_matrix(const std::string& key, std::size_t dimensions = 2) const {
    const auto& [owner, values, shape] = get<Array>(key);
    check(holds<T>(key) && shape.size() == dimensions, key, "has the wrong type or shape");
    const DenseRows<T> rows{std::get<const T*>(values), shape[0], dimensions == 2 ? shape[1] : 1};
    check(rows.columns > 0 || rows.rows == 0, key, "has no columns");
    return rows;
  }

  template <class T>
  DenseRows<T> matrix(const std::string& key, double least = -largest_finite,
                      double most = largest_finite, std::size_t dimensions = 2) const {
    const DenseRows<T> rows = unchecked_matrix<T>(key, dimensions);
    if (std::is_integral_v<T> && least == -largest_finite && most == largest_finite) return rows;
    check(detail::all_within(Span(rows.values, rows.rows * rows.columns), least, most), key,
          "has a value that is out of range");
    return rows;
  }

  template <class T>
  Span<const T> vector(const std::string& key, double least = -largest_finite,
                       double most = largest_finite) const {
    const DenseRows<T> column = matrix<T>(key, least, most, 1);
    return {column.values, column.rows};
  }

  /// The field `offsets`, which divides this many entries into one row or more.
  Span<const std::int64_t> offsets(std::size_t entries) const {
    const auto starts = vector<std::int64_t>("offsets");
    require(starts.size() > 1 && starts[0] == 0 && std::is_sorted(starts.begin(), starts.end()) &&
                static_cast<std::size_t>(starts.end()[-1]) == entries,
            "the offsets do not fit the entries");
    return starts;
  }

  /// The CSR matrix of the fields `offsets`, `columns` and `values`.
  SparseRows sparse(std::size_t width, double least, double most = largest_finite) const {
    const auto columns = vector<std::int64_t>("columns");
    const auto values = vector<double>("values", least, most);
    require(columns.size() == values.size(), "an entry has no column");
    const auto starts = offsets(values.size());
    const SparseRows rows{starts.data(), columns.data(), values.data(), starts.size() - 1};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      require(detail::ascends_below({rows[i].columns, rows[i].size()}, width),
              "a column is out of range or order");
    }
    return rows;
  }

 private:
  void check(bool condition, const std::string& key, const char* fault) const {
    if (!condition) throw std::invalid_argument(path_ + key + " " + fault);
  }

  const Value& at(const std::string& key) const {
    check(fields.count(key) > 0, key, "is missing");
    return fields.at(key);
  }

  template <class T>
  const T& get(const std::string& key) const {
    check(std::holds_alternative<T>(at(key)), key, "is missing, or has the wrong type");
    return std::get<T>(at(key));
  }

  std::string path_;
};

}  // namespace dbl
