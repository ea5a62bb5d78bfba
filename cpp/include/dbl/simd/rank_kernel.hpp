// Sorting by counting the lesser values, which has no branch to mispredict.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "dbl/points.hpp"
#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

/// Writes for each of some distinct keys how many are less. Both arrays hold whole vectors.
template <class Isa>
DBL_KERNEL void count_ranks(const std::int32_t* keys, std::size_t count, std::int32_t* ranks) {
  for (std::size_t first = 0; first < count; first += lanes<std::int32_t, Isa>) {
    Vector<std::int32_t, Isa> lane_keys;
    Vector<std::int32_t, Isa> even{};
    Vector<std::int32_t, Isa> odd{};  // two sums, so that their additions overlap
    load(lane_keys, keys + first);
    for (std::size_t i = 0; i + 1 < count; i += 2) {
      even = lane_keys > keys[i] ? even + 1 : even;
      odd = lane_keys > keys[i + 1] ? odd + 1 : odd;
    }
    if (count % 2 == 1) even = lane_keys > keys[count - 1] ? even + 1 : even;
    store(ranks + first, even + odd);
  }
}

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
    alignas(64) std::array<std::int32_t, max_size> ranks;
    count_ranks<Isa>(keys.data(), values.size(), ranks.data());
    for (std::size_t i = 0; i < values.size(); ++i) order[ranks[i]] = static_cast<std::uint8_t>(i);
  }
};

}  // namespace dbl::simd
