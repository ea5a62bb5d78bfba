// The filter of a dense scan, which keeps the points whose scores are within a cutoff.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "dbl/search/score_error.hpp"
#include "dbl/simd/shuffle.hpp"

namespace dbl::detail {

/// One query's scores for a chunk of positions. It is made of whole runs of 64 scores, which fit
/// one bit mask.
struct Chunk {
  static constexpr std::size_t max_size = 1024;

  const float* scores;
  std::size_t first;
  std::size_t size;
  /// Scratch that holds a vector for each run, with the run's least score in each lane.
  float* run_minima;
};

/// The points that can still enter one query's result, judged by their approximate scores.
/// Points fall into groups as they come, and each group keeps its least score. If k groups have a
/// score at most t, then so have k points. That gives a cutoff with no heap and almost no branches.
/// In a search by radius k is zero, and only limit() sets the cutoff.
class Shortlist {
 public:
  /// A point's score, and its position in the sketch.
  struct Entry {
    float score;
    std::uint32_t position;
  };

  explicit Shortlist(std::size_t k) : k_(k) {
    std::size_t groups = run_size;
    while (groups < 3 * k) groups *= 2;
    minima_.resize(groups);
  }

  void reset(const ScoreError& error) {
    error_ = error;
    cutoff_ = no_cutoff;
    seen_ = groups_ = size_ = arrivals_ = 0;
  }

  /// Lowers the cutoff for a chunk. Call collect() next, if this returns true.
  template <class Isa>
  DBL_KERNEL bool survey(const Chunk& chunk, bool is_last) {
    if (k_ <= 1) return survey_without_groups<Isa>(chunk);
    std::size_t arrivals = 0;
    for (std::size_t at = 0; at < std::min(minima_.size(), chunk.size); at += run_size) {
      arrivals += update_groups<Isa>(chunk, at);
    }
    seen_ += chunk.size;
    arrivals_ += arrivals;
    if (arrivals_ > (is_last ? 0 : k_)) tighten<Isa>();
    return arrivals > 0;
  }

  /// Adds the chunk's scores that are within the cutoff.
  template <class Isa>
  DBL_KERNEL void collect(const Chunk& chunk) {
    constexpr std::size_t lanes = simd::lanes<float, Isa>;
    std::array<std::uint32_t, Chunk::max_size / run_size> starts;
    std::size_t runs = 0;
    for (std::size_t i = 0; i < chunk.size / run_size; ++i) {
      starts[runs] = static_cast<std::uint32_t>(i * run_size);
      runs += static_cast<std::size_t>(Isa::at_most(chunk.run_minima + i * lanes, cutoff_) != 0);
    }
    std::array<std::uint64_t, Chunk::max_size / run_size> masks;
    std::size_t found = 0;
    for (std::size_t i = 0; i < runs; ++i) {
      masks[i] = simd::mask_at_most<Isa, run_size>(chunk.scores + starts[i], cutoff_);
      found += bits_in(masks[i]);
    }
    if (entries_.size() < size_ + found) entries_.resize(2 * (size_ + found));
    Entry* const out = entries_.data() + size_;
    size_ += found;
    // One flat loop: a loop over each mask's bits would be mispredicted at every mask.
    for (std::size_t i = 0, at = 0; i < found; ++i) {
      const std::size_t place = starts[at] + static_cast<std::size_t>(__builtin_ctzll(masks[at]));
      out[i] = {chunk.scores[place], static_cast<std::uint32_t>(chunk.first + place)};
      masks[at] &= masks[at] - 1;
      at += static_cast<std::size_t>(masks[at] == 0);
    }
  }

  /// Drops the entries that are above the cutoff, which may have fallen since collect().
  void prune() {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const Entry entry = entries_[i];
      entries_[kept] = entry;
      kept += static_cast<std::size_t>(entry.score <= cutoff_);
    }
    size_ = kept;
  }

  /// Lowers the cutoff, given that no point with a greater key can enter the result.
  void limit(double key) { cutoff_ = std::min(cutoff_, error_.highest_score(key)); }

  /// No point with a greater key can enter the result.
  double highest_key() const { return error_.highest_key(cutoff_); }

  Span<const Entry> entries() const { return {entries_.data(), size_}; }

  /// Takes out the `count` entries of least score. They last until the next change.
  Span<const Entry> take(std::size_t count) {
    Entry* const end = entries_.data() + size_;
    if (count < size_) {
      std::nth_element(entries_.data(), end - count, end,
                       [](const Entry& a, const Entry& b) { return a.score > b.score; });
    }
    size_ -= count;
    return {end - count, count};
  }

 private:
  static constexpr std::size_t run_size = 64;
  static constexpr float no_cutoff = std::numeric_limits<float>::max();

  DBL_KERNEL static std::size_t bits_in(std::uint64_t mask) {
    return static_cast<std::size_t>(__builtin_popcountll(mask));
  }

  /// For one neighbour the least score sets the cutoff, and for a radius it is already set.
  template <class Isa>
  DBL_KERNEL bool survey_without_groups(const Chunk chunk) {
    using Floats = simd::Vector<float, Isa>;
    constexpr std::size_t lanes = simd::lanes<float, Isa>;
    Floats lows = Floats{} + no_cutoff;
    for (std::size_t run = 0; run < chunk.size / run_size; ++run) {
      std::array<Floats, run_size / lanes> scores;
      DBL_UNROLL
      for (std::size_t v = 0; v < scores.size(); ++v) {
        simd::load(scores[v], chunk.scores + run * run_size + v * lanes);
        if (v > 0) simd::Least::fold(scores[0], scores[v]);
      }
      simd::store(chunk.run_minima + run * lanes, scores[0]);
      simd::Least::fold(lows, scores[0]);
    }
    const float low = simd::reduce<simd::Least>(lows);
    if (k_ == 1) limit(error_.highest_key(low));
    return low <= cutoff_;
  }

  /// Folds the runs at `at`, `at` + stride and so on into the groups that they share. Returns how
  /// many of those got a score within the cutoff. The chunk is a copy, which no store can alias.
  template <class Isa>
  DBL_KERNEL std::size_t update_groups(const Chunk chunk, std::size_t at) {
    using Floats = simd::Vector<float, Isa>;
    constexpr std::size_t lanes = simd::lanes<float, Isa>;
    const std::size_t stride = minima_.size();
    const Floats none = Floats{} + std::numeric_limits<float>::infinity();
    std::array<Floats, run_size / lanes> least;
    DBL_UNROLL
    for (Floats& part : least) part = none;
    for (std::size_t i = at; i < chunk.size; i += stride) {
      Floats of_run;
      DBL_UNROLL
      for (std::size_t v = 0; v < least.size(); ++v) {
        Floats scores;
        simd::load(scores, chunk.scores + i + v * lanes);
        simd::Least::fold(least[v], scores);
        if (v > 0) simd::Least::fold(scores, of_run);
        of_run = scores;
      }
      simd::store(chunk.run_minima + i / run_size * lanes, of_run);
    }
    const std::size_t group = (seen_ + at) & (stride - 1);
    float* const minima = minima_.data() + group;
    const bool is_new = group >= groups_;
    groups_ = std::max(groups_, group + run_size);
    alignas(64) std::array<float, run_size> of_chunk;
    DBL_UNROLL
    for (std::size_t v = 0; v < least.size(); ++v) {
      simd::store(of_chunk.data() + v * lanes, least[v]);
      Floats before = none;
      if (!is_new) simd::load(before, minima + v * lanes);
      simd::Least::fold(before, least[v]);
      simd::store(minima + v * lanes, before);
    }
    return bits_in(simd::mask_at_most<Isa, run_size>(of_chunk.data(), cutoff_));
  }

  template <class Isa>
  DBL_KERNEL std::size_t groups_within(float score) const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < groups_; i += run_size) {
      count += bits_in(simd::mask_at_most<Isa, run_size>(&minima_[i], score));
    }
    return count;
  }

  /// Lowers the cutoff by bisection, until k groups or a few more have a score within it.
  template <class Isa>
  DBL_KERNEL void tighten() {
    using Floats = simd::Vector<float, Isa>;
    arrivals_ = 0;
    Floats lows = Floats{} + no_cutoff;
    Floats highs = -lows;
    for (std::size_t i = 0; i < groups_; i += simd::lanes<float, Isa>) {
      Floats minima;
      simd::load(minima, &minima_[i]);
      simd::Least::fold(lows, minima);
      minima = minima <= cutoff_ ? minima : -no_cutoff;
      simd::Greatest::fold(highs, minima);
    }
    float low = simd::reduce<simd::Least>(lows);
    float high = simd::reduce<simd::Greatest>(highs);
    if (groups_within<Isa>(high) < k_) return;
    for (int step = 0; step < 16; ++step) {
      const float middle = low / 2 + high / 2;
      const std::size_t count = groups_within<Isa>(middle);
      high = count >= k_ ? middle : high;
      low = count >= k_ ? low : middle;
      if (count - k_ <= (k_ + 4) / 8) break;
    }
    limit(error_.highest_key(high));
  }

  std::size_t k_;
  ScoreError error_;
  float cutoff_ = no_cutoff;
  simd::Buffer<float> minima_;
  std::size_t seen_ = 0;    // the number of scores so far
  std::size_t groups_ = 0;  // the number of groups that have had a score
  std::vector<Entry> entries_;
  std::size_t size_ = 0;
  std::size_t arrivals_ = 0;  // groups that got a score within the cutoff since tighten()
};

}  // namespace dbl::detail
