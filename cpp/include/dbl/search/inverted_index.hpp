// Sparse points by column, so that a query meets only the entries that share a column with it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"

namespace dbl::detail {

/// A copy of the entries of some sparse rows, by column. Empty columns cost nothing.
class InvertedIndex {
 public:
  InvertedIndex() = default;

  /// Buckets the entries of points[ids] by their columns' high bits, and sorts each bucket.
  InvertedIndex(const SparseRows& points, Span<const PointId> ids, const Execution& execution) {
    using Entry = std::pair<std::int64_t, Posting>;  // a column, and one of its postings
    std::int64_t last_column = 0;
    for (const PointId id : ids) {
      const SparseRow row = points[id];
      if (row.size() > 0) last_column = std::max(last_column, row.columns[row.size() - 1]);
    }
    int shift = 0;
    while ((last_column >> shift) >= 65536) ++shift;
    std::vector<std::vector<Entry>> buckets(static_cast<std::size_t>(last_column >> shift) + 1);
    parallel_for(execution.serial(), ids.size(), 256, [&](std::size_t i) {
      const SparseRow row = points[ids[i]];
      for (std::size_t j = 0; j < row.size(); ++j) {
        buckets[static_cast<std::size_t>(row.columns[j] >> shift)].push_back(
            {row.columns[j], {row.values[j], static_cast<std::uint32_t>(i)}});
      }
    });
    parallel_for(execution.serial(), buckets.size(), 16, [&](std::size_t i) {
      std::vector<Entry> bucket = std::move(buckets[i]);
      std::sort(bucket.begin(), bucket.end(), [](const Entry& a, const Entry& b) {
        return std::pair(a.first, a.second.position) < std::pair(b.first, b.second.position);
      });
      for (const auto& [column, posting] : bucket) {
        if (columns_.empty() || columns_.back() != column) {
          columns_.push_back(column);
          starts_.push_back(postings_.size());
        }
        postings_.push_back(posting);
      }
    });
    starts_.push_back(postings_.size());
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

  Span<const Posting> postings_of(std::int64_t column) const {
    const auto found = std::lower_bound(columns_.begin(), columns_.end(), column);
    if (found == columns_.end() || *found != column) return {};
    const auto rank = static_cast<std::size_t>(found - columns_.begin());
    return {&postings_[starts_[rank]], starts_[rank + 1] - starts_[rank]};
  }

  std::vector<std::int64_t> columns_;
  std::vector<std::size_t> starts_;
  std::vector<Posting> postings_;
};

}  // namespace dbl::detail
