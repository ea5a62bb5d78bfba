// Exact k-nearest search over any searcher.
//
// A searcher holds the structure that finds neighbours. It has these members:
//
//   // Indexes points[ids].
//   Searcher(metric, points, std::vector<PointId> ids, const Execution&, ...);
//   static constexpr std::size_t block_size;     // the most queries in one call below
//
//   class Worker {                               // one per thread
//     Worker(const Searcher&, std::size_t k);
//     // Offers results[i] every point that can be among the nearest of queries[first + i], and
//     // returns the number of exact distances that it computed.
//     std::size_t search(const Queries& queries, std::size_t first, Span<Nearest> results);
//   };
//
// A tree that outgrows the cache is faster if neighbouring queries follow each other. It may offer
//
//   bool wants_sorted_queries() const;
//   std::uint32_t Worker::place(query);          // nearby queries get nearby places
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/search/duplicates.hpp"
#include "dbl/search/nearest.hpp"
#include "dbl/search/sorted_queries.hpp"

namespace dbl {

/// Borrows the points. Immutable once built, so any number of threads may search it at once.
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
    checked_k(k);
    if constexpr (detail::can_sort_queries<Searcher>) {
      if (searcher_.wants_sorted_queries() && queries.size() >= 1024 &&
          queries.size() <= max_points) {
        const std::vector<std::uint64_t> order =
            detail::sort_by_place(searcher_, queries, execution);
        const detail::SortedQueries<Queries> sorted{queries, order};
        return search_rows(sorted, k, distances, indices, execution,
                           [&](std::size_t i) { return sorted.row(i); });
      }
    }
    return search_rows(queries, k, distances, indices, execution, [](std::size_t i) { return i; });
  }

  /// Searches on the calling thread, and keeps its memory from one call to the next. The index
  /// outlives it. One per thread.
  class Cursor {
   public:
    Cursor(const Index& index, std::size_t k, std::size_t block = 1)
        : index_(&index), worker_(index.searcher_, index.checked_k(k)) {
      for (std::size_t i = 0; i < block; ++i) results_.emplace_back(k);
    }

    /// Writes the k neighbours of queries[row].
    template <class Queries>
    void search(const Queries& queries, std::size_t row, double* distances, std::int64_t* indices) {
      find(queries, row, 1);
      write(0, distances, indices);
    }

   private:
    friend Index;

    template <class Queries>
    std::size_t find(const Queries& queries, std::size_t first, std::size_t count) {
      const Span<Nearest> results(results_.data(), count);
      for (Nearest& result : results) result.clear();
      return worker_.search(queries, first, results);
    }

    void write(std::size_t place, double* distances, std::int64_t* indices) {
      Nearest& result = results_[place];
      if (index_->duplicates_.any()) add_copies(result);
      const Span<const Neighbor> found = result.finish();
      for (std::size_t i = 0; i < found.size(); ++i) {
        distances[i] = found[i].distance;
        indices[i] = found[i].id;
      }
      if (found.size() == result.k()) return;
      // All other points are infinitely far, and tie.
      taken_.assign(indices, indices + found.size());
      std::sort(taken_.begin(), taken_.end());
      std::int64_t id = 0;
      for (std::size_t i = found.size(); i < result.k(); ++i) {
        while (std::binary_search(taken_.begin(), taken_.end(), id)) ++id;
        distances[i] = infinity;
        indices[i] = id++;
      }
    }

    // A copy among the k nearest comes after its first copy, which the searcher has therefore
    // found.
    void add_copies(Nearest& result) {
      const Span<const Neighbor> found = result.finish();
      firsts_.assign(found.begin(), found.end());
      result.clear();
      for (const Neighbor& first : firsts_) {
        PointId copy = first.id;
        while (copy != no_point && result.offer(first.distance, copy))
          copy = index_->duplicates_.next(copy);
      }
    }

    const Index* index_;
    typename Searcher::Worker worker_;
    std::vector<Nearest> results_;
    std::vector<Neighbor> firsts_;
    std::vector<std::int64_t> taken_;
  };

 private:
  template <class Queries, class RowOf>
  std::size_t search_rows(const Queries& queries, std::size_t k, double* distances,
                          std::int64_t* indices, const Execution& execution,
                          const RowOf& row_of) const {
    const std::size_t share = detail::divide_up(queries.size(), execution.thread_count());
    const std::size_t block = std::clamp<std::size_t>(share, 1, Searcher::block_size);
    std::atomic<std::size_t> evaluations{0};
    parallel_blocks(
        execution, queries.size(), block, [&] { return Cursor(*this, k, block); },
        [&](Cursor& cursor, std::size_t begin, std::size_t end) {
          evaluations += cursor.find(queries, begin, end - begin);
          for (std::size_t i = begin; i < end; ++i)
            cursor.write(i - begin, distances + row_of(i) * k, indices + row_of(i) * k);
        });
    return evaluations;
  }

  std::size_t checked_k(std::size_t k) const {
    if (k == 0 || k > size_) {
      throw std::invalid_argument("k must be between 1 and the number of points, " +
                                  std::to_string(size_));
    }
    return k;
  }

  static std::size_t checked_size(std::size_t size) {
    if (size == 0) throw std::invalid_argument("an index needs at least one point");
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
