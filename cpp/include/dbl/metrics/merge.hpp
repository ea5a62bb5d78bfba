// Sums over the columns of a sparse query and several sparse points at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "dbl/points.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::detail {

/// Merges without branches, which would be mispredicted at every other step. Each step then waits
/// for the last one, so several merges take turns.
class Merger {
 public:
  /// Calls add(sum, x, y) as for_each_pair() would visit the query and each point, and then
  /// finish(i, sum). It may also call add(sum, 0, 0).
  template <class Sum, class Add, class Finish>
  void merge(const SparseRow& query, const SparseRows& points, Span<const PointId> ids,
             const Add& add, const Finish& finish) {
    const std::size_t after_query = copy(query, 0);
    for (std::size_t first = 0; first < ids.size(); first += ways) {
      const std::size_t count = std::min(ways, ids.size() - first);
      std::array<std::size_t, ways> left;
      std::array<std::size_t, ways> right;
      for (std::size_t i = 0, end = after_query; i < ways; ++i) {
        left[i] = i < count ? 0 : after_query - 1;
        right[i] = i < count ? end : after_query - 1;
        if (i < count) end = copy(points[ids[first + i]], end);
      }
      const std::array<Sum, ways> sums = run<Sum>(left, right, add);
      for (std::size_t i = 0; i < count; ++i) finish(first + i, sums[i]);
    }
  }

 private:
  static constexpr std::size_t ways = 4;
  static constexpr std::int64_t past_the_end = std::numeric_limits<std::int64_t>::max();
  using Places = std::array<std::size_t, ways>;

  /// Writes a row and then an entry that no merge passes. Returns the next free place.
  std::size_t copy(const SparseRow& row, std::size_t place) {
    const std::size_t end = place + row.size() + 1;
    if (columns_.size() < end) {
      columns_.resize(2 * end);
      values_.resize(2 * end);
    }
    *std::copy_n(row.columns, row.size(), &columns_[place]) = past_the_end;
    *std::copy_n(row.values, row.size(), &values_[place]) = 0;
    return end;
  }

  template <class Sum, class Add>
  std::array<Sum, ways> run(Places left, Places right, const Add& add) const {
    static constexpr std::array<double, 2> factors{0, 1};
    const std::int64_t* const columns = columns_.data();
    const double* const values = values_.data();
    std::array<Sum, ways> sums{};
    for (std::int64_t least = 0; least != past_the_end;) {
      least = past_the_end;
      DBL_UNROLL
      for (std::size_t i = 0; i < ways; ++i) {
        const std::int64_t column = std::min(columns[left[i]], columns[right[i]]);
        const std::int64_t due = std::min(column, past_the_end - 1);
        const auto in_query = static_cast<std::size_t>(columns[left[i]] == due);
        const auto in_point = static_cast<std::size_t>(columns[right[i]] == due);
        add(sums[i], values[left[i]] * factors[in_query], values[right[i]] * factors[in_point]);
        left[i] += in_query;
        right[i] += in_point;
        least = std::min(least, column);
      }
    }
    return sums;
  }

  std::vector<std::int64_t> columns_;
  std::vector<double> values_;
};

}  // namespace dbl::detail
