// Dense and sparse rows behind one set of functions, so that both give the same bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/points.hpp"

namespace dbl::detail {

/// Returns `product`, rounded. Without this a compiler may fuse it into the next addition on some
/// CPUs and in some loops, and equal distances would stop being equal.
inline double unfused(double product) {
#if defined(__x86_64__)
  __asm__("" : "+x"(product));
  return product;
#elif defined(__aarch64__)
  __asm__("" : "+w"(product));
  return product;
#else
  const volatile double stored = product;
  return stored;
#endif
}

template <class T>
std::int64_t column_at(Span<const T> /*row*/, std::size_t i) {
  return static_cast<std::int64_t>(i);
}
inline std::int64_t column_at(const SparseRow& row, std::size_t i) { return row.columns[i]; }

template <class T>
double value_at(Span<const T> row, std::size_t i) {
  return row[i];
}
inline double value_at(const SparseRow& row, std::size_t i) { return row.values[i]; }

/// Calls visit(column, a - b) in ascending order of the columns that either row stores.
template <class A, class B, class Visit>
void for_each_difference(const A& a, const B& b, const Visit& visit) {
  std::size_t i = 0;
  std::size_t j = 0;
  while (i < a.size() && j < b.size()) {
    const std::int64_t column = std::min(column_at(a, i), column_at(b, j));
    const bool in_a = column_at(a, i) == column;
    const bool in_b = column_at(b, j) == column;
    visit(column, (in_a ? value_at(a, i) : 0.0) - (in_b ? value_at(b, j) : 0.0));
    i += static_cast<std::size_t>(in_a);
    j += static_cast<std::size_t>(in_b);
  }
  for (; i < a.size(); ++i) visit(column_at(a, i), value_at(a, i));
  for (; j < b.size(); ++j) visit(column_at(b, j), -value_at(b, j));
}

/// A sparse row that owns its entries.
class Nonzeros {
 public:
  template <class A, class B>
  void assign_difference(const A& a, const B& b) {
    columns_.clear();
    values_.clear();
    for_each_difference(a, b, [this](std::int64_t column, double value) {
      if (value == 0) return;
      columns_.push_back(column);
      values_.push_back(value);
    });
  }

  template <class Row>
  void assign(const Row& row) {
    assign_difference(row, SparseRow());
  }

  SparseRow row() const { return {columns_.data(), values_.data(), values_.size()}; }
  Span<double> values() { return values_; }

 private:
  std::vector<std::int64_t> columns_;
  std::vector<double> values_;
};

}  // namespace dbl::detail
