// Sparse points by column, so that a query meets only the entries that share a column with it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"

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
    postings_.resize(count);
    columns_.resize(shift_ > 0 ? count : 0);
    for_each_entry([&](const Entry& entry) { put(starts_[bucket_of(entry.first) + 1]++, entry); });
    starts_.pop_back();
    if (shift_ > 0) sort_buckets(execution);
  }

  /// Adds term(query's value, point's value) to sums[i] for each column that the query and point
  /// ids[i] both store, in ascending order of the columns.
  template <class Term>
  void add_terms(const SparseRow& query, double* sums, const Term& term) const {
    for (std::size_t j = 0; j < query.size(); ++j) {
      const double value = query.values[j];
      const Span<const Posting> postings = postings_of(query.columns[j]);
      if (postings.size() > 4096) checkpoint();
      for (const Posting& entry : postings) sums[entry.position] += term(value, entry.value);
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
    postings_[place] = entry.second;
    if (shift_ > 0) columns_[place] = entry.first;
  }

  void sort_buckets(const Execution& execution) {
    parallel_blocks(
        execution, starts_.size() - 1, 4096, [] { return std::vector<Entry>(); },
        [&](std::vector<Entry>& entries, std::size_t begin, std::size_t end) {
          for (std::size_t bucket = begin; bucket < end; ++bucket) {
            entries.clear();
            for (std::size_t i = starts_[bucket]; i < starts_[bucket + 1]; ++i)
              entries.emplace_back(columns_[i], postings_[i]);
            std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
              return std::pair(a.first, a.second.position) < std::pair(b.first, b.second.position);
            });
            for (std::size_t i = 0; i < entries.size(); ++i) put(starts_[bucket] + i, entries[i]);
          }
        });
  }

  Span<const Posting> postings_of(std::int64_t column) const {
    const std::size_t bucket = bucket_of(column);
    if (bucket + 1 >= starts_.size()) return {};
    std::size_t first = starts_[bucket];
    std::size_t end = starts_[bucket + 1];
    if (shift_ > 0) {
      const std::int64_t* const columns = columns_.data();
      const auto [low, high] = std::equal_range(columns + first, columns + end, column);
      first = static_cast<std::size_t>(low - columns);
      end = static_cast<std::size_t>(high - columns);
    }
    return {postings_.data() + first, end - first};
  }

  int shift_ = 0;  // the least that leaves no more buckets than entries
  std::vector<std::size_t> starts_;
  std::vector<Posting> postings_;
  std::vector<std::int64_t> columns_;  // of the postings, if a bucket has several
};

}  // namespace dbl::detail
