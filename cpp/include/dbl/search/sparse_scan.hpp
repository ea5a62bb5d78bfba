// The searcher for sparse rows: an inverted index rules points out, direct sums measure the rest.
//
// With t(v) = |v|^p, the sum of t(q_j - x_j) is the sum of t(q_j), plus the sum of t(x_j), plus a
// correction in each column that both rows store. Rounding moves it by a small multiple of the
// first two sums, so that a lower and an upper bound follow. The maximum norm measures every point.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/search/scan.hpp"

namespace dbl {

/// Holds a copy of the entries by column. Memory does not depend on the width of the matrix.
class SparseScan {
 public:
  static constexpr std::size_t block_size = 1;

  SparseScan(const SparseMinkowski& metric, const SparseRows& points, std::vector<PointId> ids,
             const Execution& execution)
      : metric_(metric), points_(points), ids_(std::move(ids)) {
    if (metric.p() > max_order) return;
    for (const PointId id : ids_) {
      masses_.push_back(mass(points[id]));
      longest_row_ = std::max(longest_row_, points[id].size());
    }
    if (*std::max_element(masses_.begin(), masses_.end()) > max_mass) {
      masses_.clear();
    } else {
      invert(execution);
    }
  }

  class Worker {
   public:
    Worker(const SparseScan& scan, std::size_t k)
        : scan_(&scan), query_(scan.metric_), uppers_(k) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<Nearest> results) {
      query_.prepare(queries[first]);
      const double mass = scan_->mass(query_.row());
      Span<const PointId> candidates = scan_->ids_;
      if (!scan_->masses_.empty() && mass <= max_mass) {
        estimate(mass);
        candidates = shortlist(mass);
      }
      offer_all(query_, scan_->points_, candidates, results[0]);
      return candidates.size();
    }

   private:
    void estimate(double mass) {
      sums_.resize(scan_->masses_.size());
      for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] = mass + scan_->masses_[i];
      const SparseRow query = query_.row();
      detail::with_norm(scan_->metric_.p(), [&](const auto& norm) {
        for (std::size_t j = 0; j < query.size(); ++j) {
          const double value = query.values[j];
          const double term = norm.add(0, value);
          const Span<const Posting> postings = scan_->postings_of(query.columns[j]);
          if (postings.size() > 4096) checkpoint();
          for (const Posting& entry : postings) {
            sums_[entry.position] +=
                norm.add(0, value - entry.value) - term - norm.add(0, entry.value);
          }
        }
      });
    }

    Span<const PointId> shortlist(double mass) {
      // t(q - x) <= 2^p (t(q) + t(x)) bounds every partial sum. The constant covers distinct sums
      // whose roots round to one distance.
      const double p = scan_->metric_.p();
      const auto terms = static_cast<double>(query_.row().size() + scan_->longest_row_);
      const double relative = (4 * terms + 2048) * (1 + p) * std::exp2(p) * epsilon;
      const double underflow = std::exp2(-960 * std::min(p, 1.0));
      const auto margin = [&](std::size_t i) {
        return relative * (mass + scan_->masses_[i]) + underflow;
      };
      uppers_.clear();
      for (std::size_t i = 0; i < sums_.size(); ++i)
        uppers_.offer(sums_[i] + margin(i), static_cast<PointId>(i));
      survivors_.clear();
      for (std::size_t i = 0; i < sums_.size(); ++i) {
        if (sums_[i] - margin(i) <= uppers_.bound()) survivors_.push_back(scan_->ids_[i]);
      }
      return survivors_;
    }

    const SparseScan* scan_;
    SparseMinkowski::Query query_;
    Nearest uppers_;
    std::vector<double> sums_;
    std::vector<PointId> survivors_;
  };

 private:
  static constexpr double max_order = 16;  // beyond it the margin leaves nothing to rule out
  static constexpr double max_mass = 0x1p960;

  struct Posting {
    double value;
    std::uint32_t position;
  };

  double mass(const SparseRow& row) const {
    return detail::with_norm(metric_.p(), [&](const auto& norm) {
      return detail::sum_of_terms(norm, row, SparseRow());
    });
  }

  std::size_t rank_of(std::int64_t column) const {
    return static_cast<std::size_t>(std::lower_bound(columns_.begin(), columns_.end(), column) -
                                    columns_.begin());
  }

  Span<const Posting> postings_of(std::int64_t column) const {
    const std::size_t rank = rank_of(column);
    if (rank == columns_.size() || columns_[rank] != column) return {};
    return {&postings_[starts_[rank]], starts_[rank + 1] - starts_[rank]};
  }

  /// Buckets by the high digits of the column, then sorts each bucket.
  void invert(const Execution& execution) {
    struct Entry {
      std::int64_t column;
      Posting posting;
    };
    std::int64_t last_column = 0;
    for (const PointId id : ids_) {
      const SparseRow row = points_[id];
      if (row.size() > 0) last_column = std::max(last_column, row.columns[row.size() - 1]);
    }
    int shift = 0;
    while ((last_column >> shift) >= 65536) ++shift;
    std::vector<std::vector<Entry>> buckets(static_cast<std::size_t>(last_column >> shift) + 1);
    parallel_for(execution.serial(), ids_.size(), 256, [&](std::size_t i) {
      const SparseRow row = points_[ids_[i]];
      for (std::size_t j = 0; j < row.size(); ++j) {
        buckets[static_cast<std::size_t>(row.columns[j] >> shift)].push_back(
            {row.columns[j], {row.values[j], static_cast<std::uint32_t>(i)}});
      }
    });
    parallel_for(execution.serial(), buckets.size(), 16, [&](std::size_t i) {
      std::vector<Entry> bucket = std::move(buckets[i]);
      std::sort(bucket.begin(), bucket.end(), [](const Entry& a, const Entry& b) {
        return std::pair(a.column, a.posting.position) < std::pair(b.column, b.posting.position);
      });
      for (const Entry& entry : bucket) {
        if (columns_.empty() || columns_.back() != entry.column) {
          columns_.push_back(entry.column);
          starts_.push_back(postings_.size());
        }
        postings_.push_back(entry.posting);
      }
    });
    starts_.push_back(postings_.size());
  }

  SparseMinkowski metric_;
  SparseRows points_;
  std::vector<PointId> ids_;
  std::vector<double> masses_;  // each point's sum of terms; empty if the filter is off
  std::size_t longest_row_ = 0;
  std::vector<std::int64_t> columns_;
  std::vector<std::size_t> starts_;
  std::vector<Posting> postings_;
};

}  // namespace dbl
