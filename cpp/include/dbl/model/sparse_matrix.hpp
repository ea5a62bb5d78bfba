// Sparse matrices for votes and labels: few classes meet at any one representative.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/points.hpp"

namespace dbl {

/// A CSR matrix that owns its entries.
struct SparseMatrix {
  std::vector<std::int64_t> offsets{0};
  std::vector<std::int64_t> columns;
  std::vector<double> values;

  std::size_t rows() const { return offsets.size() - 1; }
  std::size_t begin(std::size_t row) const { return static_cast<std::size_t>(offsets[row]); }
  std::size_t end(std::size_t row) const { return begin(row + 1); }
  SparseRows view() const { return {offsets.data(), columns.data(), values.data(), rows()}; }

  void append(std::int64_t column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }
  void append_row(const SparseRow& row) {
    columns.insert(columns.end(), row.columns, row.columns + row.size());
    values.insert(values.end(), row.values, row.values + row.size());
    end_row();
  }
  void clear() {
    offsets.resize(1);
    columns.clear();
    values.clear();
  }
  void end_row() { offsets.push_back(static_cast<std::int64_t>(values.size())); }
};

namespace detail {

/// A running sum of sparse rows. Clearing it takes time only for the columns that were added to.
class RowSum {
 public:
  explicit RowSum(std::size_t width) : sums_(width) {}

  /// Adds an amount, which must not be negative.
  void add(std::int64_t column, double amount) {
    double& sum = sums_[static_cast<std::size_t>(column)];
    if (sum == 0 && amount > 0) columns_.push_back(column);
    sum += amount;
  }

  double operator[](std::int64_t column) const { return sums_[static_cast<std::size_t>(column)]; }
  void set(std::int64_t column, double sum) { sums_[static_cast<std::size_t>(column)] = sum; }

  /// Returns the columns with a positive sum, in no set order.
  const std::vector<std::int64_t>& columns() const { return columns_; }

  void clear() {
    for (const std::int64_t column : columns_) set(column, 0);
    columns_.clear();
  }

  /// Appends the sum to a matrix as its next row, and clears it.
  void move_to(SparseMatrix& matrix) {
    std::sort(columns_.begin(), columns_.end());
    for (const std::int64_t column : columns_) matrix.append(column, (*this)[column]);
    matrix.end_row();
    clear();
  }

 private:
  std::vector<double> sums_;
  std::vector<std::int64_t> columns_;
};

/// Returns the place of a column in a row, or the row's size if it has no entry there.
inline std::size_t find_column(const SparseRow& row, std::int64_t column) {
  const std::int64_t* const end = row.columns + row.size();
  const std::int64_t* const place = std::lower_bound(row.columns, end, column);
  return static_cast<std::size_t>((place != end && *place == column ? place : end) - row.columns);
}

/// Returns the place that find_column() gives, counted among all the entries of a matrix.
inline std::size_t find_entry(const SparseMatrix& matrix, std::size_t row, std::int64_t column) {
  return matrix.begin(row) + find_column(matrix.view()[row], column);
}

/// Returns the transpose, with the entries of each of its rows in ascending order.
inline SparseMatrix transposed(const SparseMatrix& matrix, std::size_t width) {
  SparseMatrix result;
  result.offsets.assign(width + 1, 0);
  for (const std::int64_t column : matrix.columns)
    ++result.offsets[static_cast<std::size_t>(column) + 1];
  for (std::size_t column = 0; column < width; ++column)
    result.offsets[column + 1] += result.offsets[column];
  result.columns.resize(matrix.columns.size());
  result.values.resize(matrix.values.size());
  std::vector<std::int64_t> next = result.offsets;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    for (std::size_t at = matrix.begin(row); at < matrix.end(row); ++at) {
      const auto place =
          static_cast<std::size_t>(next[static_cast<std::size_t>(matrix.columns[at])]++);
      result.columns[place] = static_cast<std::int64_t>(row);
      result.values[place] = matrix.values[at];
    }
  }
  return result;
}

}  // namespace detail
}  // namespace dbl
