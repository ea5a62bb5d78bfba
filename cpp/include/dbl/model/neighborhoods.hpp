// The first half of a model: from points to their membership in a parliament.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/any_points.hpp"
#include "dbl/model/membership.hpp"
#include "dbl/model/split.hpp"
#include "dbl/search/index.hpp"
#include "dbl/search/scan.hpp"

namespace dbl {

/// How a point is shared among its nearest representatives.
struct Sharing {
  std::size_t k = 5;
  Weights weights = Weights::distance;
  double sharpness = 4;
};

/// The arrays of a Membership.
struct Neighborhoods {
  Neighborhoods(std::size_t rows, const Sharing& rule)
      : sharing(rule), distances(rows * rule.k), representatives(rows * rule.k) {}

  /// Searches an Index or an AnyIndex.
  template <class SomeIndex, class Queries>
  Neighborhoods(const SomeIndex& parliament, const Queries& queries, const Sharing& rule,
                const Execution& execution)
      : Neighborhoods(size_of(queries), rule) {
    parliament.search(queries, rule.k, distances.data(), representatives.data(), execution);
  }

  Membership view() const {
    return {distances.data(), representatives.data(), distances.size() / sharing.k,
            sharing.k,        sharing.weights,        sharing.sharpness};
  }

  Sharing sharing;
  std::vector<double> distances;
  std::vector<std::int64_t> representatives;
};

namespace detail {

/// Whose label each representative takes: its own if it has votes, else that of the nearest one
/// that has, and parliament.size() if it reaches none.
template <class Metric, class Points, class HasVotes>
std::vector<std::size_t> donors(const Metric& metric, const Points& parliament,
                                const HasVotes& has_votes, const Execution& execution) {
  std::vector<std::size_t> result(parliament.size(), parliament.size());
  std::vector<std::size_t> voted;
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < parliament.size(); ++i) (has_votes(i) ? voted : others).push_back(i);
  for (const std::size_t i : voted) result[i] = i;
  if (voted.empty()) return result;
  const Index<Scan<Metric, Subset<Points>>> index(metric, Subset(parliament, voted), execution);
  const Neighborhoods nearest(index, Subset(parliament, others), Sharing{1}, execution);
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (nearest.distances[i] < infinity)
      result[others[i]] = voted[static_cast<std::size_t>(nearest.representatives[i])];
  }
  return result;
}

}  // namespace detail
}  // namespace dbl
