// A 64-bit hash of each row of numbers, by which copies of a row are recognised.
//
// A row's hash is a sum over its non-zero entries, so dense and sparse rows agree. Model files hold
// these hashes: a change to them is a change of format.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "common.hpp"

namespace dbl::bindings {
namespace {

constexpr unsigned mantissa_bits = 52;

/// How much of a row its hash reads.
struct Precision {
  /// Each value is rounded to so many bits of its mantissa.
  unsigned bits;
  /// Only so many of the non-zero entries count, from the first.
  std::size_t entries;
};

std::uint64_t hash_entry(double value, std::uint64_t column, unsigned kept_bits) {
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  if (kept_bits < mantissa_bits) {
    const unsigned dropped = mantissa_bits - kept_bits;
    bits = (bits + (std::uint64_t{1} << (dropped - 1))) >> dropped;
  } else {  // whole numbers differ in their top bits alone, which the product below would lose
    bits = (bits ^ bits >> 33) * 0xFF51AFD7ED558CCD;
    bits ^= bits >> 33;
  }
  const std::uint64_t key = (2 * column + 1) * 0x9E3779B97F4A7C15;
  bits *= (key ^ key >> 31) | 1;
  return bits ^ bits >> 29;
}

template <class Value, class ColumnOf>
std::uint64_t hash_row(Span<const Value> values, const ColumnOf& column_of, Precision precision) {
  std::uint64_t sum = 0;
  std::size_t used = 0;
  for (std::size_t i = 0; i < values.size() && used < precision.entries; ++i) {
    // A mask in place of a branch, which images would mispredict.
    const auto is_entry = static_cast<std::uint64_t>(values[i] != 0);
    sum += hash_entry(values[i], column_of(i), precision.bits) & -is_entry;
    used += is_entry;
  }
  return sum;
}

template <class HashOf>
Array<std::uint64_t> hash_each(std::size_t rows, std::size_t entries, std::size_t threads,
                               const HashOf& hash_of) {
  const std::size_t grain = 1 + 65536 * rows / (entries + 1);
  return filled<std::uint64_t>(
      {rows}, threads, [&](std::uint64_t* out, const Execution& execution) {
        parallel_for(execution, rows, grain, [&](std::size_t row) { out[row] = hash_of(row); });
      });
}

template <class Value>
Array<std::uint64_t> hash_dense(const Array<Value>& array, unsigned bits, std::size_t entries,
                                std::size_t threads) {
  const DenseRows<Value> rows = view(array);
  return hash_each(rows.size(), rows.size() * rows.columns, threads, [&](std::size_t row) {
    return hash_row(rows[row], [](std::size_t i) { return i; }, {bits, entries});
  });
}

template <class Column, class Value>
Array<std::uint64_t> hash_sparse(const Array<std::int64_t>& offset_array,
                                 const Array<Column>& column_array, const Array<Value>& value_array,
                                 unsigned bits, std::size_t entries, std::size_t threads) {
  const Span<const std::int64_t> offsets = vector_view(offset_array);
  const Span<const Column> columns = vector_view(column_array);
  const Span<const Value> values = vector_view(value_array);
  require(!offsets.empty() && offsets[0] == 0 && std::is_sorted(offsets.begin(), offsets.end()) &&
              static_cast<std::size_t>(offsets[offsets.size() - 1]) <=
                  std::min(columns.size(), values.size()),
          "X is a malformed sparse matrix: its indptr does not fit its entries");
  return hash_each(offsets.size() - 1, values.size(), threads, [&](std::size_t row) {
    const auto first = static_cast<std::size_t>(offsets[row]);
    const auto count = static_cast<std::size_t>(offsets[row + 1]) - first;
    const auto column_of = [&](std::size_t i) {
      return static_cast<std::uint64_t>(columns[first + i]);
    };
    return hash_row(values.slice(first, count), column_of, {bits, entries});
  });
}

}  // namespace

// An overload that needs no conversion is preferred. Otherwise the first one converts, so the
// widest types come first.
void bind_hashes(py::module_& module) {
  module.def("hash_dense", &hash_dense<double>);
  module.def("hash_dense", &hash_dense<float>);
  module.def("hash_sparse", &hash_sparse<std::int64_t, double>);
  module.def("hash_sparse", &hash_sparse<std::int32_t, double>);
  module.def("hash_sparse", &hash_sparse<std::int64_t, float>);
  module.def("hash_sparse", &hash_sparse<std::int32_t, float>);
}

}  // namespace dbl::bindings
