// Sorting by counting the lesser values, which has no branch to mispredict.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "dbl/points.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

/// The kernel that puts a few values in nearly ascending order.
struct RoughOrder {
  static constexpr std::size_t max_size = 256;

  /// Writes a permutation of the positions. Values closer than 2^-22 of the largest may swap.
  template <class Isa>
  DBL_KERNEL static void run(Span<const double> values, std::uint8_t* order) {
    constexpr std::size_t step = lanes<std::int32_t, Isa>;
    constexpr double buckets = 1 << 22;
    const double scale =
        buckets / std::max(*std::max_element(values.begin(), values.end()), 0x1p-900);
    // The position in the low bits makes the keys distinct, and so the ranks too.
    alignas(64) std::array<std::int32_t, max_size> keys;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double bucket = values[i] * scale;
      keys[i] = static_cast<std::int32_t>(bucket < buckets ? bucket : buckets) * 256 +
                static_cast<std::int32_t>(i);
    }
    std::fill(keys.data() + values.size(), keys.data() + detail::round_up(values.size(), step), 0);
    for (std::size_t first = 0; first < values.size(); first += step) {
      Vector<std::int32_t, Isa> lane_keys;
      Vector<std::int32_t, Isa> ranks{};
      load(lane_keys, &keys[first]);
      for (std::size_t i = 0; i < values.size(); ++i) ranks += lane_keys > keys[i] ? 1 : 0;
      std::array<std::int32_t, step> places;
      store(places.data(), ranks);
      for (std::size_t i = first; i < std::min(first + step, values.size()); ++i) {
        order[places[i - first]] = static_cast<std::uint8_t>(i);
      }
    }
  }
};

}  // namespace dbl::simd
