// The order in which a scan visits sorted stretches of points: the likeliest first.
#pragma once

#include <algorithm>
#include <cstddef>

namespace dbl::detail {

/// The item that is visited at this step, of `count` items that are visited outwards from `start`.
inline std::size_t outwards(std::size_t start, std::size_t step, std::size_t count) {
  const std::size_t both_ways = std::min(start, count - 1 - start);
  if (step <= 2 * both_ways) return step % 2 == 0 ? start - step / 2 : start + step / 2 + 1;
  return both_ways == start ? step : count - 1 - step;
}

}  // namespace dbl::detail
