// Sparse points by column, so that a query meets only the entries that share a column with it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/simd/buffer.hpp"

namespace dbl::detail {

/// A copy of the entries of some sparse rows, by column. Empty columns cost nothing.
class InvertedIndex {
 public:
  InvertedIndex() = default;

  /// Counts the entries of points[ids] into buckets by their columns' high bits, and sorts each.
  InvertedIndex(const SparseRows& points, Span<const PointId> ids, const Execution& execution) {
    const auto for_each_entry = [&](const auto& visit) {
      parallel_for(execution.serial(), ids.size(), 256, [&](std::size_t i) {
        const SparseRow row = points[ids[i]];
        for (std::size_t j = 0; j < row.size(); ++j)
          visit(Entry{row.columns[j], {row.values[j], static_cast<std::uint32_t>(i)}});
      });
    };
    std::int64_t last_column = 0;
    std::size_t count = 0;
    for (const PointId id : ids) {
      const SparseRow row = points[id];
      if (row.size() > 0) last_column = std::max(last_column, row.columns[row.size() - 1]);
      count += row.size();
    }
    while (bucket_of(last_column) > count) ++shift_;
    starts_.resize(bucket_of(last_column) + 3);
    for_each_entry([&](const Entry& entry) { ++starts_[bucket_of(entry.first) + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    positions_.resize(count);
    values_.resize(count);
    columns_.resize(shift_ > 0 ? count : 0);
    for_each_entry([&](const Entry& entry) { put(starts_[bucket_of(entry.first) + 1]++, entry); });
    starts_.pop_back();
    if (shift_ > 0) sort_buckets(execution);
  }

  /// The entries of one column, as a stretch of positions() and values().
  struct List {
    std::size_t first = 0;
    std::size_t end = 0;

    std::size_t size() const { return end - first; }
  };

  /// For each entry, the position of its point in the ids.
  Span<const std::uint32_t> positions() const { return {positions_.data(), positions_.size()}; }
  Span<const double> values() const { return {values_.data(), values_.size()}; }

  List list_of(std::int64_t column) const {
    const std::size_t bucket = bucket_of(column);
    if (bucket + 1 >= starts_.size()) return {};
    if (shift_ == 0) return {starts_[bucket], starts_[bucket + 1]};
    const std::int64_t* const columns = columns_.data();
    const auto [low, high] =
        std::equal_range(columns + starts_[bucket], columns + starts_[bucket + 1], column);
    return {static_cast<std::size_t>(low - columns), static_cast<std::size_t>(high - columns)};
  }

  /// Visits the lists in order, and perhaps some empty ones.
  template <class Visit>
  void for_each_list(const Visit& visit) const {
    for (std::size_t bucket = 0; bucket + 1 < starts_.size() && shift_ == 0; ++bucket)
      visit(List{starts_[bucket], starts_[bucket + 1]});
    for (List list; list.end < columns_.size();) visit(list = list_of(columns_[list.end]));
  }

  /// Adds term(query's value, point's value) to sums[i] for each column that the query and point
  /// ids[i] both store, in ascending order of the columns.
  template <class Term>
  void add_terms(const SparseRow& query, double* sums, const Term& term) const {
    for (std::size_t j = 0; j < query.size(); ++j) {
      const double value = query.values[j];
      const List list = list_of(query.columns[j]);
      if (list.size() > 4096) checkpoint();
      for (std::size_t i = list.first; i < list.end; ++i)
        sums[positions_[i]] += term(value, values_[i]);
    }
  }

 private:
  /// An entry of one column: its value, and the position of its point in the ids.
  struct Posting {
    double value;
    std::uint32_t position;
  };

  using Entry = std::pair<std::int64_t, Posting>;  // a column, and one of its postings

  std::size_t bucket_of(std::int64_t column) const {
    return static_cast<std::size_t>(column >> shift_);
  }

  void put(std::size_t place, const Entry& entry) {
    positions_[place] = entry.second.position;
    values_[place] = entry.second.value;
    if (shift_ > 0) columns_[place] = entry.first;
  }

  void sort_buckets(const Execution& execution) {
    parallel_blocks(
        execution, starts_.size() - 1, 4096, [] { return std::vector<Entry>(); },
        [&](std::vector<Entry>& entries, std::size_t begin, std::size_t end) {
          for (std::size_t bucket = begin; bucket < end; ++bucket) {
            entries.clear();
            for (std::size_t i = starts_[bucket]; i < starts_[bucket + 1]; ++i)
              entries.emplace_back(columns_[i], Posting{values_[i], positions_[i]});
            std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
              return std::pair(a.first, a.second.position) < std::pair(b.first, b.second.position);
            });
            for (std::size_t i = 0; i < entries.size(); ++i) put(starts_[bucket] + i, entries[i]);
          }
        });
  }

  int shift_ = 0;  // the least that leaves no more buckets than entries
  std::vector<std::size_t> starts_;
  simd::Buffer<std::uint32_t> positions_;
  simd::Buffer<double> values_;
  std::vector<std::int64_t> columns_;  // of the postings, if a bucket has several
};

}  // namespace dbl::detail
