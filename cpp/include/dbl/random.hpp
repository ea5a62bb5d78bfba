// Random bits as a pure function of a seed and a position, so that no thread holds a state.
#pragma once

#include <cstdint>

namespace dbl::detail {

/// Returns item `index` of the SplitMix64 sequence (Steele, Lea and Flood 2014) from `seed`.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

}  // namespace dbl::detail
