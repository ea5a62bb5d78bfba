// Orders queries by their place in a tree, so that each finds in the cache what the last one read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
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

/// Returns keys that hold a place above a row number. Each thread sorts its own stretches.
template <class Searcher, class Queries>
std::vector<std::uint64_t> sort_by_place(const Searcher& searcher, const Queries& queries,
                                         const Execution& execution) {
  std::vector<std::uint64_t> order(queries.size());
  const std::size_t stretch =
      std::min<std::size_t>(divide_up(order.size(), execution.thread_count()), 1 << 18);
  parallel_blocks(
      execution, order.size(), stretch, [&] { return typename Searcher::Worker(searcher, 1); },
      [&](typename Searcher::Worker& worker, std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          if (i % 64 == 0) checkpoint();
          order[i] = std::uint64_t{worker.place(queries[i])} << 32 | i;
        }
        std::sort(order.data() + begin, order.data() + end);
      });
  return order;
}

template <class Queries>
struct SortedQueries {
  const Queries& queries;
  Span<const std::uint64_t> order;

  std::size_t size() const { return order.size(); }
  std::size_t row(std::size_t i) const { return static_cast<std::uint32_t>(order[i]); }
  decltype(auto) operator[](std::size_t i) const { return queries[row(i)]; }
};

}  // namespace dbl::detail
