// The answer to a search by radius, whose size is not known in advance.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/search/results.hpp"

namespace dbl {

/// The neighbours of several queries, as CSR: query i has entries offsets[i] up to offsets[i + 1].
struct NeighborLists {
  std::vector<std::int64_t> offsets{0};
  std::vector<std::int64_t> indices;
  std::vector<double> distances;
  std::size_t evaluations = 0;  // the number of exact distances computed
};

/// The options of a search by radius.
struct ListOptions {
  /// The most neighbours of all the queries together. Each takes 32 bytes during the search.
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  /// Whether query i is point i, which is then left out of its own list.
  bool leaves_self_out = false;
};

/// The error that a search by radius throws when its answer is past the limit.
struct TooManyNeighbors : std::length_error {
  TooManyNeighbors() : std::length_error("too many points are within the radius") {}
};

namespace detail {

/// Gathers what search(take) passes to `take` for each of `count` queries. search() returns its
/// number of exact distances.
template <class Search>
NeighborLists gather_lists(std::size_t count, const ListOptions& options,
                           const Execution& execution, const Search& search) {
  std::vector<std::vector<Neighbor>> rows(count);
  std::atomic<std::size_t> total{0};
  NeighborLists lists;
  lists.evaluations = search([&](std::size_t row, Span<const Neighbor> found) {
    if (found.size() > 4096) checkpoint();
    if (found.empty()) return;
    if (total.fetch_add(found.size()) + found.size() > options.limit) throw TooManyNeighbors();
    rows[row].reserve(found.size());
    for (const Neighbor& neighbor : found) {
      if (!options.leaves_self_out || neighbor.id != row) rows[row].push_back(neighbor);
    }
  });
  for (const std::vector<Neighbor>& row : rows)
    lists.offsets.push_back(lists.offsets.back() + static_cast<std::int64_t>(row.size()));
  lists.indices.resize(static_cast<std::size_t>(lists.offsets.back()));
  lists.distances.resize(lists.indices.size());
  parallel_for(execution, count, 256, [&](std::size_t row) {
    const std::int64_t first = lists.offsets[row];
    const std::vector<Neighbor> found = std::move(rows[row]);
    write_neighbors(found, lists.distances.data() + first, lists.indices.data() + first);
  });
  return lists;
}

}  // namespace detail
}  // namespace dbl
