// Views of point sets. They borrow their memory: the owner keeps it alive and unchanged.
//
// Any type with size() and operator[] is a point set, std::vector included.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace dbl {

/// The position of a point in its set.
using PointId = std::uint32_t;

/// The most points that an index holds.
inline constexpr std::size_t max_points = std::numeric_limits<std::int32_t>::max();
inline constexpr PointId no_point = std::numeric_limits<PointId>::max();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double largest_finite = std::numeric_limits<double>::max();
inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// Contiguous elements, as std::span in C++20.
template <class T>
class Span {
 public:
  Span() = default;
  Span(T* data, std::size_t size) : data_(data), size_(size) {}
  Span(std::vector<std::remove_const_t<T>>& values) : Span(values.data(), values.size()) {}
  Span(const std::vector<std::remove_const_t<T>>& values) : Span(values.data(), values.size()) {}

  T* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](std::size_t i) const { return data_[i]; }
  Span slice(std::size_t first, std::size_t count) const { return {data_ + first, count}; }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

/// A row-major matrix with one point in each row.
template <class T>
struct DenseRows {
  const T* values = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;

  std::size_t size() const { return rows; }
  Span<const T> operator[](std::size_t i) const { return {values + i * columns, columns}; }
  DenseRows slice(std::size_t first, std::size_t n) const {
    return {values + first * columns, n, columns};
  }
};

/// One row of a sparse matrix. Its columns are strictly ascending.
struct SparseRow {
  const std::int64_t* columns = nullptr;
  const double* values = nullptr;
  std::size_t count = 0;

  std::size_t size() const { return count; }
};

/// A CSR matrix: row i is the entries from offsets[i] up to offsets[i + 1].
struct SparseRows {
  const std::int64_t* offsets = nullptr;
  const std::int64_t* columns = nullptr;
  const double* values = nullptr;
  std::size_t rows = 0;

  std::size_t size() const { return rows; }
  SparseRow operator[](std::size_t i) const {
    return {columns + offsets[i], values + offsets[i],
            static_cast<std::size_t>(offsets[i + 1] - offsets[i])};
  }
  SparseRows slice(std::size_t first, std::size_t n) const {
    return {offsets + first, columns, values, n};
  }
};

/// A string, as code points or as bytes widened to 32 bits.
using Text = Span<const std::uint32_t>;

/// Strings laid end to end: string i is the symbols from offsets[i] up to offsets[i + 1].
struct Strings {
  const std::int64_t* offsets = nullptr;
  const std::uint32_t* symbols = nullptr;
  std::size_t count = 0;

  std::size_t size() const { return count; }
  Text operator[](std::size_t i) const {
    return {symbols + offsets[i], static_cast<std::size_t>(offsets[i + 1] - offsets[i])};
  }
  Strings slice(std::size_t first, std::size_t n) const { return {offsets + first, symbols, n}; }
};

enum class CellKind : std::uint8_t { gap, number, time, text };

/// A row-major table of cells. The value of a time is in seconds, and that of a text is its place
/// in `texts`.
struct Cells {
  DenseRows<double> values;
  const CellKind* kinds = nullptr;
  Strings texts;

  std::size_t size() const { return values.size(); }
  Cells slice(std::size_t first, std::size_t n) const {
    return {values.slice(first, n), kinds + first * values.columns, texts};
  }
};

/// Time series laid end to end: series i is the rows of `steps` from offsets[i] up to
/// offsets[i + 1]. It has at least one row, and a column for each channel.
struct SeriesSet {
  const std::int64_t* offsets = nullptr;
  DenseRows<double> steps;
  std::size_t count = 0;

  std::size_t size() const { return count; }
  DenseRows<double> operator[](std::size_t i) const {
    return steps.slice(static_cast<std::size_t>(offsets[i]),
                       static_cast<std::size_t>(offsets[i + 1] - offsets[i]));
  }
  SeriesSet slice(std::size_t first, std::size_t n) const { return {offsets + first, steps, n}; }
};

/// A row of zeros and ones. Column j is bit j % 32 of word j / 32, and any spare bits are zero.
struct BitRow {
  Span<const std::uint32_t> words;
};

/// A matrix of zeros and ones, with a BitRow in each row of `words`.
struct BitRows {
  DenseRows<std::uint32_t> words;
  std::size_t columns = 0;

  std::size_t size() const { return words.size(); }
  BitRow operator[](std::size_t i) const { return {words[i]}; }
  BitRows slice(std::size_t first, std::size_t n) const { return {words.slice(first, n), columns}; }
};

namespace detail {

inline void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

constexpr std::size_t divide_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step;
}

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return divide_up(value, step) * step;
}

}  // namespace detail
}  // namespace dbl
