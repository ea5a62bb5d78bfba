// Search among dense rows, in which quick scores rule points out and float64 measures the rest.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/search/byte_sketch.hpp"
#include "dbl/search/coarse_sketch.hpp"
#include "dbl/search/exact_pass.hpp"
#include "dbl/search/outwards.hpp"
#include "dbl/search/principal_order.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/search/shortlist.hpp"

namespace dbl {

/// The SIMD searcher for dense rows. It holds a float32 copy of them, and for p = 2 coarser ones.
/// Orders below 1/4, and finite ones above 16, pass every point to the metric.
/// Euclidean scores come in four stages, each about half as fast as the last and far more precise.
/// When one leaves too many points, as with distant clusters, a k-nearest search moves
/// the searcher on to the next for good. A search by radius moves on only for its own duration.
template <class T>
class DenseScan {
  enum class Stage : std::uint8_t { bytes, integers, floats, differences };

 public:
  static constexpr std::size_t block_size = 16 * simd::tile_rows;

  DenseScan(const Minkowski& metric, const DenseRows<T>& points, std::vector<PointId> ids,
            const Execution& execution)
      : metric_(metric),
        points_(points),
        ids_(std::move(ids)),
        spread_(points, ids_, execution, metric.level()),
        order_(metric, points, ids_, execution),
        sketch_(metric.p(), points, ids_, spread_, execution, metric.level()),
        coarse_(sketch_, execution),
        bytes_(sketch_, execution),
        stage_(bytes_.empty() ? after(Stage::bytes) : Stage::bytes) {}

  bool wants_sorted_queries() const { return !order_.empty(); }

  /// One thread's encoded queries, with their scores and shortlists.
  class Worker {
   public:
    Worker(const DenseScan& scan, std::size_t k)
        : scan_(&scan),
          k_(k),
          query_(scan.metric_),
          exact_pass_(scan.metric_, scan.points_, simd::tile_rows),
          scores_(simd::tile_rows * scan.chunk_size(scan.stage_)),
          run_minima_(scores_.size() / 4) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      const bool is_sketched = scan_->sketch_.padded_size() > 0 && 2 * k_ <= scan_->ids_.size();
      const std::size_t evaluations = is_sketched ? filter(queries, first, results)
                                                  : measure(scan_->ids_, queries, first, results);
      return evaluations + measure(scan_->spread_.outliers, queries, first, results);
    }

    template <class Row>
    std::uint32_t locate(const Row& query) {
      return static_cast<std::uint32_t>(scan_->order_.locate(scan_->order_.project(dense(query))));
    }

   private:
    template <class Queries>
    std::size_t filter(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      const detail::Sketch& sketch = scan_->sketch_;
      // What a faster stage saves on the scores pays for this many exact distances.
      const std::size_t budget =
          256 + results.size() * (2 + k_ + k_ / 2 + sketch.padded_size() / 128);
      const Stage last = sketch.is_euclidean() ? Stage::differences : Stage::floats;
      for (stage_ = std::max<Stage>(stage_, scan_->stage_);;) {
        const std::size_t excused = encode(queries, first, results.size()) * scan_->ids_.size();
        if (sweep(queries, first, results, stage_ == last ? SIZE_MAX : budget + excused))
          return evaluations_;
        stage_ = scan_->after(stage_);
        if (k_ > 0) scan_->stage_ = stage_;
        for (ResultSet& result : results) result.clear();
      }
    }

    /// Some of the block's queries, which are scored together.
    struct Tile {
      std::size_t first;
      std::size_t end;

      std::size_t size() const { return end - first; }
    };

    /// Returns how many of the queries are so far out that no stage could rule out a point.
    template <class Queries>
    std::size_t encode(const Queries& queries, std::size_t first, std::size_t count) {
      const std::size_t columns = scan_->sketch_.columns();
      if (shortlists_.size() < count) {
        shortlists_.resize(count, detail::Shortlist(k_));
        encoded_.resize(count * columns);
        words_.resize(count * std::max(scan_->coarse_.words(), scan_->bytes_.words()));
        segments_.resize(count * scan_->bytes_.segments());
      }
      std::array<detail::ScoreError, block_size> errors;
      std::size_t hopeless = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const auto query = dense(queries[first + i]);
        errors[i] = scan_->sketch_.encode(query, &encoded_[i * columns]);
        hopeless += static_cast<std::size_t>(scan_->sketch_.is_far_out(errors[i]));
        if (!scan_->order_.empty()) projections_[i] = scan_->order_.project(query);
      }
      for (std::size_t i = 0; i < count; ++i) {
        if (stage_ == Stage::bytes)
          scan_->bytes_.encode(&encoded_[i * columns], errors[i],
                               &words_[i * scan_->bytes_.words()],
                               &segments_[i * scan_->bytes_.segments()]);
        if (stage_ == Stage::integers)
          units_[i] = scan_->coarse_.encode(&encoded_[i * columns], errors[i],
                                            &words_[i * scan_->coarse_.words()]);
        if (stage_ == Stage::differences)
          errors[i] = scan_->sketch_.error_by_differences(errors[i]);
        shortlists_[i].reset(errors[i]);
      }
      return hopeless;
    }

    /// Passes over all the points. Returns false, unfinished, once it has exceeded the budget.
    template <class Queries>
    bool sweep(const Queries& queries, std::size_t first, Span<ResultSet> results,
               std::size_t budget) {
      const detail::Sketch& sketch = scan_->sketch_;
      evaluations_ = 0;
      exact_pass_.clear();
      const std::size_t size = scan_->chunk_size(stage_);
      const std::size_t chunks = detail::divide_up(sketch.padded_size(), size);
      const std::size_t middle =
          scan_->order_.empty() ? 0 : scan_->order_.locate(projections_[results.size() / 2]);
      for (std::size_t step = 0; step < chunks; ++step) {
        if (step > 0) checkpoint();
        const std::size_t point =
            size * detail::outwards(std::min(middle / size, chunks - 1), step, chunks);
        const detail::Chunk chunk{scores_.data(), point,
                                  std::min(size, sketch.padded_size() - point), run_minima_.data()};
        const bool is_last = step + 1 == chunks;
        for (std::size_t row = 0; row < results.size(); row += simd::tile_rows) {
          const Tile tile{row, std::min(row + simd::tile_rows, results.size())};
          for (std::size_t i = tile.first; i < tile.end && (k_ == 0 || evaluations_ > 0); ++i)
            shortlists_[i].limit(sketch.key(results[i].bound()));
          if (is_in_reach(tile, chunk)) {
            score(tile, chunk);
            sift({&shortlists_[tile.first], tile.size()}, chunk, is_last);
          } else if (!is_last) {
            continue;
          }
          measure_due(queries, first, results, tile, step == 0, is_last);
          if (is_over(budget, results)) return false;
        }
      }
      return true;
    }

    bool is_in_reach(Tile tile, const detail::Chunk& chunk) const {
      if (scan_->order_.empty()) return true;
      for (std::size_t i = tile.first; i < tile.end; ++i) {
        const double gap =
            scan_->order_.gap(projections_[i], chunk.first, chunk.first + chunk.size);
        if (scan_->sketch_.key(gap) <= shortlists_[i].highest_key()) return true;
      }
      return false;
    }

    /// A search by radius has no k to budget for, so each neighbour that it finds adds its share.
    bool is_over(std::size_t budget, Span<ResultSet> results) const {
      if (k_ == 0) {
        for (std::size_t i = 0; i < results.size() && evaluations_ > budget; ++i)
          budget += results[i].size() * 3 / 2;
      }
      return evaluations_ > budget;
    }

    /// Measures a tile's shortlists that are due. Bytes leave a wide margin, which the exact
    /// distances of the k likeliest points halve for the rest.
    template <class Queries>
    void measure_due(const Queries& queries, std::size_t first, Span<ResultSet> results, Tile tile,
                     bool is_first, bool is_last) {
      const std::size_t likeliest = stage_ == Stage::bytes && k_ > 0 ? k_ : SIZE_MAX;
      std::array<std::size_t, simd::tile_rows> unfinished;
      std::size_t count = 0;
      for (std::size_t i = tile.first; i < tile.end; ++i) {
        if (!is_due(shortlists_[i], is_first, is_last)) continue;
        hand_over(queries[first + i], shortlists_[i], likeliest, results[i]);
        if (!shortlists_[i].entries().empty()) unfinished[count++] = i;
      }
      exact_pass_.measure();
      if (count == 0) return;
      for (const std::size_t i : Span(unfinished.data(), count)) {
        shortlists_[i].limit(scan_->sketch_.key(results[i].bound()));
        shortlists_[i].prune();
        hand_over(queries[first + i], shortlists_[i], SIZE_MAX, results[i]);
      }
      exact_pass_.measure();
    }

    template <class Row>
    void hand_over(const Row& query, detail::Shortlist& shortlist, std::size_t most,
                   ResultSet& result) {
      const Span<const detail::Shortlist::Entry> entries =
          shortlist.take(std::min(most, shortlist.entries().size()));
      exact_pass_.add(query, result, entries.size(),
                      [&](std::size_t i) { return scan_->ids_[entries[i].position]; });
      evaluations_ += entries.size();
    }

    void score(Tile tile, const detail::Chunk& chunk) {
      const std::size_t row = tile.first;
      if (stage_ == Stage::bytes) {
        const detail::ByteSketch& bytes = scan_->bytes_;
        bytes.score(&words_[row * bytes.words()], &segments_[row * bytes.segments()], tile.size(),
                    chunk.first, chunk.size, scores_.data());
      } else if (stage_ == Stage::integers) {
        scan_->coarse_.score(&words_[row * scan_->coarse_.words()], &units_[row], tile.size(),
                             chunk.first, chunk.size, scores_.data());
      } else {
        scan_->sketch_.score(&encoded_[row * scan_->sketch_.columns()], tile.size(), chunk.first,
                             chunk.size, scores_.data(), stage_ == Stage::differences);
      }
    }

    /// Adds a chunk to a tile's shortlists, a step at a time for all so that latencies overlap.
    void sift(Span<detail::Shortlist> shortlists, const detail::Chunk& all, bool is_last) const {
      simd::run_lambda(scan_->sketch_.level(), [=](auto isa) DBL_LAMBDA {
        std::array<detail::Chunk, simd::tile_rows> chunks;
        std::array<bool, simd::tile_rows> has_arrivals;
        for (std::size_t i = 0; i < shortlists.size(); ++i) {
          chunks[i] = {all.scores + i * all.size, all.first, all.size,
                       all.run_minima + i * all.size / 4};
          has_arrivals[i] = shortlists[i].survey<decltype(isa)>(chunks[i], is_last);
        }
        for (std::size_t i = 0; i < shortlists.size(); ++i) {
          if (has_arrivals[i]) shortlists[i].collect<decltype(isa)>(chunks[i]);
        }
      });
    }

    template <class U>
    static Span<const U> dense(Span<const U> row) {
      return row;
    }

    Span<const double> dense(const SparseRow& row) {
      query_.prepare(row);
      return query_.values();
    }

    /// A shortlist is measured at the end, or sooner if near-ties crowd it.
    bool is_due(detail::Shortlist& shortlist, bool is_first, bool is_last) const {
      const std::size_t crowd = 4 * k_ + 128;
      if (!is_last && shortlist.entries().size() <= 2 * crowd) return false;
      if (!is_first) shortlist.prune();
      return is_last || shortlist.entries().size() > crowd;
    }

    template <class Queries>
    std::size_t measure(Span<const PointId> ids, const Queries& queries, std::size_t first,
                        Span<ResultSet> results) {
      if (ids.empty()) return 0;
      for (ResultSet& result : results) {
        checkpoint();
        query_.prepare(queries[first++]);
        offer_all(query_, scan_->points_, ids, result);
      }
      return results.size() * ids.size();
    }

    const DenseScan* scan_;
    std::size_t k_;
    Stage stage_ = Stage::bytes;
    Minkowski::Query query_;
    detail::ExactPass<T> exact_pass_;
    simd::Buffer<float> encoded_;
    simd::Buffer<std::int32_t> words_;
    std::vector<detail::ByteSketch::Segment> segments_;
    std::array<float, block_size> units_{};
    std::array<detail::PrincipalOrder::Projection, block_size> projections_;
    simd::Buffer<float> scores_;
    simd::Buffer<float> run_minima_;  // at most 16 lanes for each 64 scores
    std::vector<detail::Shortlist> shortlists_;
    std::size_t evaluations_ = 0;
  };

 private:
  /// A chunk's panels stay in the L2 cache while a block of queries passes over them. No stage has
  /// larger chunks than an earlier one.
  std::size_t chunk_size(Stage stage) const {
    const std::size_t row_bytes = points_.columns * (stage == Stage::bytes ? 1 : sizeof(float));
    std::size_t size = detail::Chunk::max_size;
    while (size > detail::Sketch::padding && size * row_bytes > std::size_t{256} * 1024) size /= 2;
    return size;
  }

  Stage after(Stage stage) const {
    if (stage == Stage::bytes && !coarse_.empty()) return Stage::integers;
    return stage < Stage::floats ? Stage::floats : Stage::differences;
  }

  Minkowski metric_;
  DenseRows<T> points_;
  std::vector<PointId> ids_;
  detail::Spread spread_;
  detail::PrincipalOrder order_;
  detail::Sketch sketch_;
  detail::CoarseSketch coarse_;
  detail::ByteSketch bytes_;
  mutable std::atomic<Stage> stage_;
};

}  // namespace dbl
