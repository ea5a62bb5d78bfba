// Exact search over any searcher, for the k nearest points or for all within a radius.
//
// A searcher holds the structure that finds neighbours. It has these members:
//
//   // Indexes points[ids].
//   Searcher(metric, points, std::vector<PointId> ids, const Execution&, ...);
//   static constexpr std::size_t block_size;     // the most queries in one call below
//
//   class Worker {                               // one per thread
//     Worker(const Searcher&, std::size_t k);    // the k() of the results
//     // Offers results[i] every point that it can admit for queries[first + i], each at most
//     // once, and returns the number of exact distances that it computed.
//     std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results);
//   };
//
// A tree that outgrows the cache is faster if neighbouring queries follow each other. It may offer
//
//   bool wants_sorted_queries() const;
//   std::uint32_t Worker::locate(query);         // nearby queries get nearby numbers
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/search/duplicates.hpp"
#include "dbl/search/neighbor_lists.hpp"
#include "dbl/search/sorted_queries.hpp"

namespace dbl {

/// An exact index of borrowed points. It is immutable, so any number of threads may search it.
template <class Searcher>
class Index {
 public:
  /// `options` go to the searcher.
  template <class Metric, class Points, class... Options>
  Index(const Metric& metric, const Points& points, const Execution& execution = {},
        const Options&... options)
      : size_(checked_size(points.size())),
        duplicates_(points, execution),
        searcher_(metric, points, duplicates_.firsts(), execution, options...) {}

  std::size_t size() const { return size_; }
  const Searcher& searcher() const { return searcher_; }

  /// Fills two row-major arrays of queries x k: ascending distances, ties to the lowest index.
  /// Returns the number of exact distances computed. Scratch memory does not grow with the queries.
  template <class Queries>
  std::size_t search(const Queries& queries, std::size_t k, double* distances,
                     std::int64_t* indices, const Execution& execution = {}) const {
    const auto write = [=](std::size_t row, Span<const Neighbor> found) {
      write_neighbors(found, distances + row * k, indices + row * k);
    };
    return search_each(queries, ResultSet::nearest(checked_k(k)), write, execution);
  }

  /// Lists the points at most `radius` from each query, in the order of search(). An infinite
  /// radius lists them all, even those infinitely far.
  template <class Queries>
  NeighborLists search_within(const Queries& queries, double radius,
                              const Execution& execution = {},
                              const ListOptions& options = {}) const {
    return detail::gather_lists(queries.size(), options, execution, [&](const TakeNeighbors& take) {
      return search_each(queries, ResultSet::within(radius), take, execution);
    });
  }

  /// Fills a copy of the empty result set `request` for each query, and passes its neighbours to
  /// `take`. Returns what search() returns.
  template <class Queries>
  std::size_t search_each(const Queries& queries, const ResultSet& request,
                          const TakeNeighbors& take, const Execution& execution = {}) const {
    const std::size_t share = detail::divide_up(queries.size(), execution.thread_count());
    const std::size_t block = std::clamp<std::size_t>(share, 1, Searcher::block_size);
    const auto search_in_order = [&](const auto& ordered, const auto& row_of) {
      std::atomic<std::size_t> evaluations{0};
      parallel_blocks(
          execution, ordered.size(), block, [&] { return Cursor(*this, request, block); },
          [&](Cursor& cursor, std::size_t begin, std::size_t end) {
            evaluations += cursor.find(ordered, begin, end - begin);
            for (std::size_t i = begin; i < end; ++i) take(row_of(i), cursor.finish(i - begin));
          });
      return evaluations.load();
    };
    if constexpr (detail::can_sort_queries<Searcher>) {
      if (searcher_.wants_sorted_queries() && queries.size() >= 64 &&
          queries.size() <= max_points) {
        const std::vector<std::uint64_t> order =
            detail::sort_by_location(searcher_, queries, execution);
        const detail::SortedQueries<Queries> sorted{queries, order};
        return search_in_order(sorted, [&](std::size_t i) { return sorted.row(i); });
      }
    }
    return search_in_order(queries, [](std::size_t i) { return i; });
  }

  /// A search on the calling thread, which keeps its memory from one call to the next. The index
  /// outlives it. It adds what searchers leave out: copies of points, and infinitely far points.
  class Cursor {
   public:
    Cursor(const Index& index, std::size_t k)
        : Cursor(index, ResultSet::nearest(index.checked_k(k)), 1) {}

    /// Writes the k neighbours of queries[row].
    template <class Queries>
    void search(const Queries& queries, std::size_t row, double* distances, std::int64_t* indices) {
      find(queries, row, 1);
      write_neighbors(finish(0), distances, indices);
    }

   private:
    friend Index;

    Cursor(const Index& index, const ResultSet& request, std::size_t block)
        : duplicates_(&index.duplicates_),
          least_count_(request.least_size(index.size_)),
          worker_(index.searcher_, request.k()),
          results_(block, request) {}

    template <class Queries>
    std::size_t find(const Queries& queries, std::size_t first, std::size_t count) {
      const Span<ResultSet> results(results_.data(), count);
      for (ResultSet& result : results) result.clear();
      return worker_.search(queries, first, results);
    }

    /// The neighbours of the block's query i, in ascending order. They last until the next call.
    Span<const Neighbor> finish(std::size_t i) {
      if (duplicates_->any()) add_copies(results_[i]);
      const Span<const Neighbor> found = results_[i].finish();
      return found.size() < least_count_ ? with_infinitely_far(found) : found;
    }

    // A copy comes after its first copy in any result, so the searcher has found that one.
    void add_copies(ResultSet& result) {
      const Span<const Neighbor> found = result.finish();
      neighbors_.assign(found.begin(), found.end());
      result.clear();
      for (const Neighbor& first : neighbors_) {
        PointId copy = first.id;
        while (copy != no_point && result.offer(first.distance, copy))
          copy = duplicates_->next(copy);
      }
    }

    // All the points that were not found tie at infinity, so the lowest ids come next.
    Span<const Neighbor> with_infinitely_far(Span<const Neighbor> found) {
      neighbors_.assign(found.begin(), found.end());
      is_found_.assign(least_count_, false);
      for (const Neighbor& neighbor : found) {
        if (neighbor.id < least_count_) is_found_[neighbor.id] = true;
      }
      for (PointId id = 0; neighbors_.size() < least_count_; ++id) {
        if (!is_found_[id]) neighbors_.push_back({infinity, id});
      }
      return neighbors_;
    }

    const detail::Duplicates* duplicates_;
    std::size_t least_count_;  // infinitely far points fill a result up to this size
    typename Searcher::Worker worker_;
    std::vector<ResultSet> results_;
    std::vector<Neighbor> neighbors_;
    std::vector<bool> is_found_;
  };

 private:
  std::size_t checked_k(std::size_t k) const {
    if (k == 0 || k > size_) {
      throw std::invalid_argument("k must be between 1 and the number of points, " +
                                  std::to_string(size_));
    }
    return k;
  }

  static std::size_t checked_size(std::size_t size) {
    detail::require(size > 0, "an index needs at least one point");
    if (size > max_points) {
      throw std::length_error("an index holds at most " + std::to_string(max_points) + " points");
    }
    return size;
  }

  std::size_t size_;
  detail::Duplicates duplicates_;
  Searcher searcher_;
};

}  // namespace dbl
