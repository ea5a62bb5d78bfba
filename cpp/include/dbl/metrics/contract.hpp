// The metric contract. A metric is a small copyable type with these members:
//
//   bool has_triangle_inequality() const;   // and symmetry; the cover tree needs both
//   double rounding() const;                // bound on a computed distance's relative error
//
//   class Query {                           // one per thread, so it may hold scratch
//     explicit Query(const Metric&);        // the metric outlives it
//     void prepare(Point query);            // the point outlives its use as the query
//     double distance(Point point, double bound);
//   };
//
// distance() is never negative or NaN. It is exact when the exact value is at most `bound`, and
// any value above `bound` otherwise. Distinct points may be at distance zero or infinity.
//
// A Query that is faster on several points at once may also offer
//
//   void distances(const Points&, Span<const PointId> ids, double bound, double* out);
//
// To be listed in table.hpp, a metric also has
//
//   static constexpr bool can_be_infinite;  // if not, an infinite distance is an overflow
//   Metric(const Record& parameters, std::size_t columns);  // unless it needs neither
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "dbl/points.hpp"

namespace dbl {
namespace detail {

template <class Query, class Points, class = void>
inline constexpr bool has_batch_distances = false;

template <class Query, class Points>
inline constexpr bool
    has_batch_distances<Query, Points,
                        std::void_t<decltype(std::declval<Query&>().distances(
                            std::declval<const Points&>(), Span<const PointId>(), 0.0, nullptr))>> =
        true;

}  // namespace detail

/// Sets out[i] to the distance from a prepared query to points[ids[i]], under `bound`.
template <class Query, class Points>
void measure(Query& query, const Points& points, Span<const PointId> ids, double bound,
             double* out) {
  if constexpr (detail::has_batch_distances<Query, Points>) {
    query.distances(points, ids, bound, out);
  } else {
    for (std::size_t i = 0; i < ids.size(); ++i) out[i] = query.distance(points[ids[i]], bound);
  }
}

}  // namespace dbl
