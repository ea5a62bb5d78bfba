// Seeded samples, and the comparison of an index with a full sort of all distances.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#include "dbl/model/sparse_matrix.hpp"
#include "dbl/search/graph_table.hpp"
#include "dbl/search/index.hpp"

namespace dbl::tests {

class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : engine_(seed) {}

  std::size_t below(std::size_t count) { return engine_() % count; }
  double unit() { return std::ldexp(static_cast<double>(engine_() >> 11), -53); }

 private:
  std::mt19937_64 engine_;
};

template <class T>
struct Matrix {
  template <class Draw>
  Matrix(std::size_t rows, std::size_t width, const Draw& draw)
      : values(rows * width), columns(width) {
    for (T& value : values) value = static_cast<T>(draw());
  }

  DenseRows<T> view() const { return {values.data(), values.size() / columns, columns}; }

  SparseMatrix sparse() const {
    SparseMatrix result;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] != 0) result.append(static_cast<std::int64_t>(i % columns), values[i]);
      if ((i + 1) % columns == 0) result.end_row();
    }
    return result;
  }

  std::vector<T> values;
  std::size_t columns;
};

/// For each query, the distance and index of every point, in ascending order.
using Rankings = std::vector<std::vector<std::pair<double, std::int64_t>>>;

inline bool are_equal(const NeighborLists& a, const NeighborLists& b) {
  return a.offsets == b.offsets && a.indices == b.indices && a.distances == b.distances;
}

inline NeighborLists naive_within(const Rankings& sorted, double radius) {
  NeighborLists lists;
  for (const auto& ranking : sorted) {
    for (const auto& [distance, id] : ranking) {
      if (distance > radius) break;
      lists.indices.push_back(id);
      lists.distances.push_back(distance);
    }
    lists.offsets.push_back(static_cast<std::int64_t>(lists.indices.size()));
  }
  return lists;
}

/// Besides zero and infinity, one radius is exactly a distance and another just misses one.
template <class Searcher, class Queries>
void check_within(const Index<Searcher>& index, const Queries& queries, const Rankings& sorted) {
  const double met = sorted.front()[index.size() / 20].first;
  const double missed = sorted.back()[index.size() / 4].first;
  std::size_t threads = 0;
  for (const double radius : {0.0, met, std::nextafter(missed, 0.0), infinity}) {
    const NeighborLists found = index.search_within(queries, radius, {1 + threads++ % 3, {}});
    CHECK_MESSAGE(are_equal(found, naive_within(sorted, radius)), "radius = ", radius);
  }
}

/// Checks both kinds of search. distance(i, j) is the oracle's distance from query i to point j.
template <class Searcher, class Queries, class Distance>
void check_exact(const Index<Searcher>& index, const Queries& queries, const Distance& distance,
                 const std::vector<std::size_t>& ks = {1, 7, 40, 200}) {
  Rankings sorted(queries.size());
  for (std::size_t i = 0; i < queries.size(); ++i) {
    for (std::size_t j = 0; j < index.size(); ++j) sorted[i].emplace_back(distance(i, j), j);
    std::sort(sorted[i].begin(), sorted[i].end());
  }
  if constexpr (!std::is_same_v<Searcher, GraphTable>) check_within(index, queries, sorted);
  for (const std::size_t wanted : ks) {
    const std::size_t k = std::min(wanted, index.size());
    std::vector<double> distances(queries.size() * k);
    std::vector<std::int64_t> indices(distances.size());
    index.search(queries, k, distances.data(), indices.data(), {1 + k % 3, {}});
    std::size_t wrong = 0;
    for (std::size_t at = 0; at < distances.size(); ++at) {
      wrong +=
          static_cast<std::size_t>(std::pair(distances[at], indices[at]) != sorted[at / k][at % k]);
    }
    CHECK_MESSAGE(wrong == 0, "k = ", k, " of ", index.size());
  }
}

}  // namespace dbl::tests
