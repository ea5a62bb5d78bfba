// Orders queries by their location in a tree, so that each finds cached what the last one read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <vector>

#include "dbl/parallel.hpp"

namespace dbl::detail {

/// A tree whose points take less than this stays in the cache in any order.
inline constexpr std::size_t cached_bytes = std::size_t{1} << 20;

template <class Searcher, class = void>
inline constexpr bool can_sort_queries = false;
template <class Searcher>
inline constexpr bool
    can_sort_queries<Searcher, std::void_t<decltype(&Searcher::wants_sorted_queries)>> = true;

/// A radix sort by the leading 22 bits that are in use, which is order enough for a cache.
inline void sort_by_high_half(Span<std::uint64_t> items) {
  constexpr int digit = 11;
  if (items.size() < 1024) return std::sort(items.begin(), items.end());
  const int used = 64 - __builtin_clzll(*std::max_element(items.begin(), items.end()) | 1);
  std::vector<std::uint64_t> spare(items.size());
  Span<std::uint64_t> others = {spare.data(), spare.size()};
  for (int pass = 0, shift = std::max(used - 2 * digit, 32); pass < 2; ++pass, shift += digit) {
    std::vector<std::size_t> starts((1 << digit) + 1);
    const auto bucket = [=](std::uint64_t item) { return item >> shift & ((1 << digit) - 1); };
    for (const std::uint64_t item : items) ++starts[bucket(item) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const std::uint64_t item : items) others[starts[bucket(item)]++] = item;
    std::swap(items, others);
  }
}

/// Returns location << 32 | row for each query, sorted within long stretches, one for each task.
template <class Searcher, class Queries>
std::vector<std::uint64_t> sort_by_location(const Searcher& searcher, const Queries& queries,
                                            const Execution& execution) {
  using Worker = typename Searcher::Worker;
  std::vector<std::uint64_t> order(queries.size());
  const std::size_t stretch =
      std::min<std::size_t>(divide_up(order.size(), execution.thread_count()), 1 << 18);
  parallel_blocks(
      execution, order.size(), stretch, [&] { return Worker(searcher, 1); },
      [&](Worker& worker, std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          if (i % 64 == 0) checkpoint();
          order[i] = std::uint64_t{worker.locate(queries[i])} << 32 | i;
        }
        sort_by_high_half({order.data() + begin, end - begin});
      });
  return order;
}

/// A view of the queries in the order that sort_by_location() gave.
template <class Queries>
struct SortedQueries {
  const Queries& queries;
  Span<const std::uint64_t> order;

  std::size_t size() const { return order.size(); }
  std::size_t row(std::size_t i) const { return static_cast<std::uint32_t>(order[i]); }
  decltype(auto) operator[](std::size_t i) const { return queries[row(i)]; }
};

}  // namespace dbl::detail
