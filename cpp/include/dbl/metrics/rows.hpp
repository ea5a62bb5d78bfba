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

/// Calls visit(column, a's value, b's value) in ascending order of the columns that either stores.
template <class A, class B, class Visit>
void for_each_pair(const A& a, const B& b, const Visit& visit) {
  std::size_t i = 0;
  std::size_t j = 0;
  while (i < a.size() && j < b.size()) {
    const std::int64_t column = std::min(column_at(a, i), column_at(b, j));
    const bool in_a = column_at(a, i) == column;
    const bool in_b = column_at(b, j) == column;
    visit(column, in_a ? value_at(a, i) : 0.0, in_b ? value_at(b, j) : 0.0);
    i += static_cast<std::size_t>(in_a);
    j += static_cast<std::size_t>(in_b);
  }
  for (; i < a.size(); ++i) visit(column_at(a, i), value_at(a, i), 0.0);
  for (; j < b.size(); ++j) visit(column_at(b, j), 0.0, value_at(b, j));
}

/// The same for two dense rows of one width, without the merge.
template <class T, class Visit>
void for_each_pair(Span<const double> a, Span<const T> b, const Visit& visit) {
  for (std::size_t j = 0; j < std::min(a.size(), b.size()); ++j)
    visit(static_cast<std::int64_t>(j), a[j], static_cast<double>(b[j]));
}

/// Calls visit(column, a - b) likewise.
template <class A, class B, class Visit>
void for_each_difference(const A& a, const B& b, const Visit& visit) {
  for_each_pair(a, b, [&](std::int64_t column, double x, double y) { visit(column, x - y); });
}

/// Calls visit(column, value) for each value that is not zero, in ascending order of the columns.
template <class Row, class Visit>
void for_each_nonzero(const Row& row, const Visit& visit) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (value_at(row, i) != 0) visit(column_at(row, i), value_at(row, i));
  }
}

template <class Visit>
void for_each_nonzero(const BitRow& row, const Visit& visit) {
  for (std::size_t word = 0; word < row.words.size(); ++word) {
    for (std::uint32_t bits = row.words[word]; bits != 0; bits &= bits - 1)
      visit(static_cast<std::int64_t>(32 * word) + __builtin_ctz(bits), 1.0);
  }
}

/// A dense row that owns its values. A metric holds its query as one if its points are dense.
class DenseCopy {
 public:
  explicit DenseCopy(std::size_t columns) : values_(columns) {}

  template <class T>
  void assign(Span<const T> row) {
    std::copy(row.begin(), row.end(), values_.begin());
  }

  template <class Row>
  void assign(const Row& row) {
    std::fill(values_.begin(), values_.end(), 0.0);
    for_each_nonzero(row, [this](std::int64_t column, double value) {
      values_[static_cast<std::size_t>(column)] = value;
    });
  }

  Span<const double> row() const { return values_; }
  Span<double> values() { return values_; }

 private:
  std::vector<double> values_;
};

/// A sparse row that owns its entries. A metric holds its query as one if its points are sparse.
class Nonzeros {
 public:
  explicit Nonzeros(std::size_t /*columns*/ = 0) {}

  template <class A, class B>
  void assign_difference(const A& a, const B& b) {
    clear();
    for_each_difference(a, b, [this](std::int64_t column, double value) {
      if (value != 0) append(column, value);
    });
  }

  template <class Row>
  void assign(const Row& row) {
    clear();
    for_each_nonzero(row, [this](std::int64_t column, double value) { append(column, value); });
  }

  SparseRow row() const { return {columns_.data(), values_.data(), values_.size()}; }
  Span<double> values() { return values_; }

 private:
  void clear() {
    columns_.clear();
    values_.clear();
  }

  void append(std::int64_t column, double value) {
    columns_.push_back(column);
    values_.push_back(value);
  }

  std::vector<std::int64_t> columns_;
  std::vector<double> values_;
};

}  // namespace dbl::detail
