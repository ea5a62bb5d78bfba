// The first stage of a search among sparse rows, under the Euclidean or the cosine distance.
//
// A point's float32 score is its bias plus its inner product with the encoded query, as in a dense
// scan. Only the columns that they share add to it, so ScoreError counts the query's entries.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "dbl/search/inverted_index.hpp"
#include "dbl/search/shortlist.hpp"

namespace dbl::detail {

/// The entries of an inverted index in float32, each scaled by a factor for its point.
class SparseSketch {
 public:
  SparseSketch() = default;

  SparseSketch(const InvertedIndex& index, Span<const double> factors, Span<const double> biases,
               const Execution& execution)
      : biases_(round_up(biases.size(), run), std::numeric_limits<float>::infinity()),
        values_(index.positions().size()) {
    std::transform(biases.begin(), biases.end(), biases_.begin(), rounded);
    parallel_for(execution, values_.size(), 65536, [&](std::size_t i) {
      values_[i] = rounded(index.values()[i] * factors[index.positions()[i]]);
    });
    index.for_each_list([&](InvertedIndex::List list) {
      if (!is_dense(list)) return;
      dense_lists_.push_back(list.first);
      dense_.resize(dense_.size() + biases_.size(), 0);
      float* const column = &dense_[dense_.size() - biases_.size()];
      for (std::size_t i = list.first; i < list.end; ++i) column[index.positions()[i]] = values_[i];
    });
  }

  bool empty() const { return biases_.empty(); }

  /// One thread's scores.
  class Filter {
   public:
    explicit Filter(std::size_t k) : k_(k), shortlist_(k), run_minima_(Chunk::max_size / 4) {}

    /// Lists the ids of the points that can have a key of at most `highest_key` and be among the k
    /// least. The query is encoded by `factor`. Returns false if too many are left to measure.
    bool sift(const SparseSketch& sketch, const InvertedIndex& index, Span<const PointId> ids,
              const SparseRow& query, double factor, const ScoreError& error, double highest_key,
              std::vector<PointId>& survivors) {
      shortlist_.reset(error);
      shortlist_.limit(highest_key);
      look_up(sketch, index, query, factor);
      scores_.resize(sketch.biases_.size());
      simd::run_lambda(sketch.level_, [&](auto isa) DBL_LAMBDA {
        add_dense_columns<decltype(isa)>(sketch.biases_.data());
        scatter(index.positions().data(), sketch.values_.data(), scores_.data());
        for (std::size_t first = 0; first < scores_.size(); first += Chunk::max_size) {
          const Chunk chunk{&scores_[first], first,
                            std::min(Chunk::max_size, scores_.size() - first), run_minima_.data()};
          if (shortlist_.survey<decltype(isa)>(chunk, first + chunk.size == scores_.size()))
            shortlist_.collect<decltype(isa)>(chunk);
        }
      });
      shortlist_.prune();
      if (shortlist_.entries().size() > 2 * k_ + 32 + ids.size() / 64) return false;
      survivors.clear();
      for (const auto& entry : shortlist_.entries()) survivors.push_back(ids[entry.position]);
      return true;
    }

   private:
    /// Finds all the query's columns before any is read, so that their cache misses overlap.
    void look_up(const SparseSketch& sketch, const InvertedIndex& index, const SparseRow& query,
                 double factor) {
      lists_.resize(query.size());
      for (std::size_t j = 0; j < query.size(); ++j)
        lists_[j] = {index.list_of(query.columns[j]), rounded(query.values[j] * factor)};
      dense_.clear();
      for (auto& [list, value] : lists_) {
        if (sketch.is_dense(list)) {
          dense_.emplace_back(sketch.dense_column(list), value);
          list = {};
        }
        __builtin_prefetch(index.positions().data() + list.first);
        __builtin_prefetch(sketch.values_.data() + list.first);
      }
    }

    /// Starts the scores from the biases. A run of them stays in registers for several columns.
    template <class Isa>
    DBL_KERNEL void add_dense_columns(const float* biases) {
      constexpr std::size_t lanes = simd::lanes<float, Isa>;
      constexpr std::size_t at_once = 8;
      const std::size_t size = scores_.size();
      float* const scores = scores_.data();
      for (std::size_t first = 0; first == 0 || first < dense_.size(); first += at_once) {
        if (size > 65536) checkpoint();
        const Span some(dense_.data() + first, std::min(at_once, dense_.size() - first));
        const float* const start = first == 0 ? biases : scores;
        for (std::size_t at = 0; at < size; at += 4 * lanes) {
          std::array<simd::Vector<float, Isa>, 4> sums;
          DBL_UNROLL
          for (std::size_t v = 0; v < 4; ++v) simd::load(sums[v], start + at + v * lanes);
          for (const auto& [column, value] : some) {
            DBL_UNROLL
            for (std::size_t v = 0; v < 4; ++v) {
              simd::Vector<float, Isa> values;
              simd::load(values, column + at + v * lanes);
              sums[v] += value * values;
            }
          }
          DBL_UNROLL
          for (std::size_t v = 0; v < 4; ++v) simd::store(scores + at + v * lanes, sums[v]);
        }
      }
    }

    DBL_KERNEL void scatter(const std::uint32_t* positions, const float* values,
                            float* __restrict scores) const {
      for (const auto& entry : lists_) {
        const auto [list, value] = entry;
        if (list.size() > 65536) checkpoint();
        _Pragma("GCC unroll 4") for (std::size_t i = list.first; i < list.end; ++i)
            scores[positions[i]] += value * values[i];
      }
    }

    std::size_t k_;
    // The query's columns, each with its encoded value.
    std::vector<std::pair<InvertedIndex::List, float>> lists_;
    std::vector<std::pair<const float*, float>> dense_;
    Shortlist shortlist_;
    simd::Buffer<float> scores_;
    simd::Buffer<float> run_minima_;
  };

 private:
  static constexpr std::size_t run = 64;

  static float rounded(double value) { return static_cast<float>(value); }

  /// SIMD adds a whole column faster than an eighth of it can be scattered.
  bool is_dense(InvertedIndex::List list) const { return 8 * list.size() >= biases_.size(); }

  const float* dense_column(InvertedIndex::List list) const {
    const auto found = std::lower_bound(dense_lists_.begin(), dense_lists_.end(), list.first);
    return &dense_[static_cast<std::size_t>(found - dense_lists_.begin()) * biases_.size()];
  }

  simd::Level level_ = simd::active_level();
  simd::Buffer<float> biases_;
  simd::Buffer<float> values_;
  std::vector<std::size_t> dense_lists_;  // where each begins in the index
  simd::Buffer<float> dense_;
};

}  // namespace dbl::detail
