// The filter of a k-d tree, which keeps the points whose sums may be among the k least.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "dbl/simd/math.hpp"
#include "dbl/simd/rank_kernel.hpp"

namespace dbl::detail {

/// Candidates, each known by a key: the leading bits of its sum of terms, which order as the sums
/// do. Ranking a few dozen keys by SIMD is cheaper than inserting them one by one, as it has no
/// branches to mispredict.
class Sieve {
 public:
  static constexpr std::size_t batch_size = 32;
  static constexpr std::size_t most_neighbors = 112;

  /// Sums below `floor` may have lost their digits, so those always pass.
  void reset(double floor) {
    size_ = 0;
    floor_ = floor;
    limit_ = infinity;
    limit_key_ = key_of(infinity);
  }

  /// No point with a greater sum passes.
  double limit() const { return limit_; }

  void lower(double limit) {
    limit_ = std::min(limit_, std::max(limit, floor_));
    limit_key_ = key_of(limit_);
  }

  std::size_t size() const { return size_; }
  bool is_full() const { return size_ + batch_size >= capacity; }
  /// After tighten() they are in nearly ascending order.
  Span<const std::uint32_t> positions() const { return {positions_.data(), size_}; }
  void clear() { size_ = 0; }

  /// Adds those that pass of the first `count` sums, which are of the positions from `first` on.
  template <class Isa, class Sums>
  DBL_KERNEL void add(const Sums& sums, std::size_t first, std::size_t count) {
    constexpr std::size_t lanes = simd::lanes<double, Isa>;
    using Keys = typename simd::VectorOf<std::int32_t, Isa::bytes / 2>::Type;
    alignas(64) std::array<float, batch_size> keys;  // which order as floats too
    DBL_UNROLL
    for (std::size_t v = 0; v < sums.size(); ++v) {
      const auto bits = reinterpret_cast<simd::Vector<std::uint64_t, Isa>>(sums[v]);
      simd::store(reinterpret_cast<std::int32_t*>(&keys[v * lanes]),
                  __builtin_convertvector(bits >> key_shift, Keys));
    }
    std::uint64_t mask = simd::mask_at_most<Isa, batch_size>(keys.data(), as<float>(limit_key_));
    std::size_t size = size_;
    mask &= (std::uint64_t{1} << count) - 1;
    // Eight at a time, past the last one, since the end of a loop is mispredicted.
    while (mask != 0) {
      DBL_UNROLL
      for (int step = 0; step < 8; ++step) {
        const auto lane =
            static_cast<std::size_t>(__builtin_ctzll(mask | 1ULL << (batch_size - 1)));
        keys_[size] = as<std::int32_t>(keys[lane]);
        positions_[size] = static_cast<std::uint32_t>(first + lane);
        size += static_cast<std::size_t>(mask != 0);
        mask &= mask - 1;
      }
    }
    size_ = size;
  }

  /// Lowers the limit to a little above the k-th least sum, and drops what lies beyond. The margin
  /// of 2^-12 outweighs the rounding of any sum. There are at least k candidates.
  template <class Isa>
  DBL_KERNEL void tighten(std::size_t k) {
    alignas(64) std::array<std::int32_t, capacity> distinct;
    alignas(64) std::array<std::int32_t, capacity> ranks;
    std::array<std::uint32_t, capacity> positions;
    constexpr std::size_t lanes = simd::lanes<std::int32_t, Isa>;
    const std::size_t size = size_;
    for (std::size_t i = 0; i < size; i += lanes) {
      simd::Vector<std::int32_t, Isa> some;
      simd::Vector<std::int32_t, Isa> numbers;
      simd::load(some, &keys_[i]);
      simd::load(numbers, &counting[i]);
      simd::store(&distinct[i], (some & ~low_bits) | numbers);
      std::memcpy(&positions[i], &positions_[i], Isa::bytes);
    }
    simd::count_ranks<Isa>(distinct.data(), size, ranks.data());
    for (std::size_t i = 0; i < size; ++i) {
      keys_[static_cast<std::size_t>(ranks[i])] = distinct[i];
      positions_[static_cast<std::size_t>(ranks[i])] = positions[i];
    }
    const std::int32_t beyond =
        std::min((keys_[k - 1] | low_bits) + low_bits + 2, key_of(infinity));
    lower(as<double>(static_cast<std::uint64_t>(beyond) << key_shift));
    for (size_ = k; size_ < size && (keys_[size_] & ~low_bits) <= limit_key_;) ++size_;
  }

 private:
  static constexpr std::size_t capacity = 256;
  static constexpr int key_shift = 33;
  static constexpr std::int32_t low_bits = capacity - 1;  // these tell equal keys apart
  static constexpr auto counting = [] {
    std::array<std::int32_t, capacity> numbers{};
    for (std::size_t i = 0; i < capacity; ++i) numbers[i] = static_cast<std::int32_t>(i);
    return numbers;
  }();

  template <class To, class From>
  static To as(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
  }

  static std::int32_t key_of(double sum) {
    return static_cast<std::int32_t>(as<std::uint64_t>(sum) >> key_shift);
  }

  std::array<std::int32_t, capacity> keys_{};
  std::array<std::uint32_t, capacity> positions_{};
  std::size_t size_ = 0;
  double floor_ = 0;
  double limit_ = infinity;
  std::int32_t limit_key_ = 0;
};

}  // namespace dbl::detail
