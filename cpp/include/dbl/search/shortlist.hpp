// Keeps, from a stream of approximate scores, the points that can be among a query's k nearest.
//
// Points fall into groups by position, and each group keeps its least score. If k groups have a
// score at most t, then so have k points. That gives a cutoff with no heap and almost no branches.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "dbl/search/sketch.hpp"

namespace dbl::detail {

class Shortlist {
 public:
  /// The most scores in one call of read().
  static constexpr std::size_t max_chunk = 1024;

  struct Entry {
    float score;
    std::uint32_t position;
  };

  explicit Shortlist(std::size_t k) : k_(k) {
    std::size_t groups = 32;
    while (groups < 3 * k) groups *= 2;
    minima_.resize(groups);
  }

  void reset(const ScoreError& error) {
    error_ = error;
    cutoff_ = no_cutoff;
    std::fill(minima_.begin(), minima_.end(), std::numeric_limits<float>::infinity());
    size_ = 0;
    arrivals_ = 0;
  }

  /// Takes the scores of the positions from `first`. All chunks but the last have one size, a
  /// power of two, and every size is a multiple of 64.
  template <class Isa>
  DBL_KERNEL void read(const float* scores, std::size_t first, std::size_t count) {
    const std::size_t arrivals = update_minima<Isa>(scores, first, count);
    if (arrivals == 0) return;
    arrivals_ += arrivals;
    if (arrivals_ > k_) tighten<Isa>();
    collect<Isa>(scores, first, count);
  }

  /// Brings the cutoff up to date and drops the entries above it.
  template <class Isa>
  DBL_KERNEL void prune() {
    if (arrivals_ > 0) tighten<Isa>();
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      entries_[kept] = entries_[i];
      kept += static_cast<std::size_t>(entries_[kept].score <= cutoff_);
    }
    size_ = kept;
  }

  /// Notes that k points are known to have at most this key.
  void limit(double key) { cutoff_ = std::min(cutoff_, error_.highest_score(key)); }

  Span<const Entry> entries() const { return {entries_.data(), size_}; }
  void clear_entries() { size_ = 0; }

 private:
  static constexpr float no_cutoff = std::numeric_limits<float>::max();

  template <class Isa>
  DBL_KERNEL static std::size_t count_at_most(const float* values, std::size_t size, float limit) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < size; i += 32) {
      count +=
          static_cast<std::size_t>(__builtin_popcountll(simd::mask_at_most<Isa, 32>(values + i, limit)));
    }
    return count;
  }

  /// Returns the number of groups in which this chunk has a score within the cutoff.
  template <class Isa>
  DBL_KERNEL std::size_t update_minima(const float* scores, std::size_t first, std::size_t count) {
    using Floats = simd::Vector<float, Isa>;
    constexpr std::size_t lanes = simd::lanes<float, Isa>;
    const std::size_t groups = minima_.size();
    float* const minima = minima_.data() + (first & (groups - 1));
    std::size_t arrivals = 0;
    for (std::size_t group = 0; group < std::min(groups, count); group += 2 * lanes) {
      std::array<Floats, 2> least;
      Floats next;
      simd::load(least[0], scores + group);
      simd::load(least[1], scores + group + lanes);
      for (std::size_t i = group + groups; i < count; i += groups) {
        DBL_UNROLL
        for (std::size_t half = 0; half < 2; ++half) {
          simd::load(next, scores + i + half * lanes);
          least[half] = next < least[half] ? next : least[half];
        }
      }
      alignas(64) std::array<float, 2 * lanes> of_chunk;
      DBL_UNROLL
      for (std::size_t half = 0; half < 2; ++half) {
        simd::store(of_chunk.data() + half * lanes, least[half]);
        simd::load(next, minima + group + half * lanes);
        next = next < least[half] ? next : least[half];
        simd::store(minima + group + half * lanes, next);
      }
      arrivals += static_cast<std::size_t>(
          __builtin_popcountll(simd::mask_at_most<Isa, 2 * lanes>(of_chunk.data(), cutoff_)));
    }
    return arrivals;
  }

  /// Bisects for a score that k groups reach, and few more.
  template <class Isa>
  DBL_KERNEL void tighten() {
    arrivals_ = 0;
    const float* const minima = minima_.data();
    const std::size_t groups = minima_.size();
    float low = no_cutoff;
    float high = -no_cutoff;
    for (std::size_t i = 0; i < groups; ++i) {
      low = std::min(low, minima[i]);
      high = std::max(high, minima[i] <= cutoff_ ? minima[i] : high);
    }
    if (count_at_most<Isa>(minima, groups, high) < k_) return;
    if (count_at_most<Isa>(minima, groups, low) >= k_) high = low;
    for (int step = 0; step < 16 && low < high; ++step) {
      const float middle = low / 2 + high / 2;
      const std::size_t count = count_at_most<Isa>(minima, groups, middle);
      high = count >= k_ ? middle : high;
      low = count >= k_ ? low : middle;
      if (count - k_ <= k_ / 8) break;
    }
    limit(error_.highest_key(high));
  }

  template <class Isa>
  DBL_KERNEL void collect(const float* scores, std::size_t first, std::size_t count) {
    constexpr std::size_t run = 64;
    std::array<std::uint64_t, max_chunk / run> masks;
    std::array<std::uint32_t, max_chunk / run> starts;
    std::size_t runs = 0;
    std::size_t found = 0;
    for (std::size_t i = 0; i < count; i += run) {
      const std::uint64_t mask = simd::mask_at_most<Isa, run>(scores + i, cutoff_);
      masks[runs] = mask;
      starts[runs] = static_cast<std::uint32_t>(i);
      runs += static_cast<std::size_t>(mask != 0);
      found += static_cast<std::size_t>(__builtin_popcountll(mask));
    }
    if (entries_.size() < size_ + found) entries_.resize(2 * (size_ + found));
    Entry* const out = entries_.data() + size_;
    size_ += found;
    // One flat loop: a loop over each mask's bits would be mispredicted at every mask.
    for (std::size_t i = 0, at = 0; i < found; ++i) {
      const std::size_t place = starts[at] + static_cast<std::size_t>(__builtin_ctzll(masks[at]));
      out[i] = {scores[place], static_cast<std::uint32_t>(first + place)};
      masks[at] &= masks[at] - 1;
      at += static_cast<std::size_t>(masks[at] == 0);
    }
  }

  std::size_t k_;
  ScoreError error_;
  float cutoff_ = no_cutoff;
  simd::Buffer<float> minima_;
  std::vector<Entry> entries_;
  std::size_t size_ = 0;
  std::size_t arrivals_ = 0;  // since the cutoff was last computed
};

}  // namespace dbl::detail
