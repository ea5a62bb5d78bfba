// The SIMD searcher for dense rows: float32 scores rule points out, float64 measures the rest.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/search/scan.hpp"
#include "dbl/search/shortlist.hpp"
#include "dbl/search/sketch.hpp"
#include "dbl/simd/rank_kernel.hpp"

namespace dbl {

/// Holds a float32 copy of the points. Orders below 1/4 or from 16 to infinity measure every point.
template <class T>
class DenseScan {
 public:
  static constexpr std::size_t block_size = 16 * simd::tile_rows;

  DenseScan(const Minkowski& metric, const DenseRows<T>& points, std::vector<PointId> ids,
            const Execution& execution)
      : metric_(metric),
        points_(points),
        ids_(std::move(ids)),
        sketch_(metric.p(), points, ids_, execution, metric.level()) {
    // A chunk's panels stay in the L2 cache while a block of queries passes over them.
    while (chunk_ > detail::Sketch::padding && chunk_ * points.columns > 64 * 1024) chunk_ /= 2;
  }

  class Worker {
   public:
    Worker(const DenseScan& scan, std::size_t k)
        : scan_(&scan), k_(k), query_(scan.metric_), scores_(simd::tile_rows * scan.chunk_), run_minima_(scores_.size() / 4) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<Nearest> results) {
      const detail::Sketch& sketch = scan_->sketch_;
      if (sketch.padded_size() == 0 || 2 * k_ > scan_->ids_.size()) {
        return measure_all(queries, first, results);
      }
      evaluations_ = 0;
      if (shortlists_.size() < results.size())
        shortlists_.resize(results.size(), detail::Shortlist(k_));
      encoded_.resize(results.size() * sketch.columns());
      for (std::size_t i = 0; i < results.size(); ++i) {
        shortlists_[i].reset(sketch.encode(dense(queries[first + i]), &encoded_[i * sketch.columns()]));
      }
      for (std::size_t point = 0; point < sketch.padded_size(); point += scan_->chunk_) {
        if (point > 0) checkpoint();
        const std::size_t count = std::min(scan_->chunk_, sketch.padded_size() - point);
        const bool is_last = point + count == sketch.padded_size();
        for (std::size_t tile = 0; tile < results.size(); tile += simd::tile_rows) {
          const Span<detail::Shortlist> shortlists(&shortlists_[tile], std::min(simd::tile_rows, results.size() - tile));
          sketch.score(&encoded_[tile * sketch.columns()], shortlists.size(), point, count, scores_.data());
          const detail::Chunk chunk{scores_.data(), point, count, run_minima_.data()};
          simd::run<Sift>(sketch.level(), shortlists, chunk, is_last);
          for (std::size_t i = tile; i < tile + shortlists.size(); ++i) {
            if (!is_due(shortlists_[i], point == 0, is_last)) continue;
            query_.prepare(queries[first + i]);
            measure_shortlist(shortlists_[i], results[i]);
            if (!is_last) shortlists_[i].limit(sketch.key(results[i].bound()));
          }
        }
      }
      return evaluations_;
    }

   private:
    /// A step at a time for all the queries of a tile, so that the CPU overlaps their latencies.
    struct Sift {
      template <class Isa>
      DBL_KERNEL static void run(Span<detail::Shortlist> shortlists, const detail::Chunk& all, bool is_last) {
        std::array<detail::Chunk, simd::tile_rows> chunks;
        std::array<bool, simd::tile_rows> has_arrivals;
        for (std::size_t i = 0; i < shortlists.size(); ++i) {
          chunks[i] = {all.scores + i * all.size, all.first, all.size, all.run_minima + i * all.size / 4};
          has_arrivals[i] = shortlists[i].survey<Isa>(chunks[i], is_last);
        }
        for (std::size_t i = 0; i < shortlists.size(); ++i) {
          if (has_arrivals[i]) shortlists[i].collect<Isa>(chunks[i]);
        }
      }
    };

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

    void measure_shortlist(detail::Shortlist& shortlist, Nearest& result) {
      constexpr std::size_t batch = simd::RoughOrder::max_size;
      const Span<const detail::Shortlist::Entry> entries = shortlist.entries();
      std::array<PointId, batch> ids;
      std::array<double, batch> distances;
      std::array<std::uint8_t, batch> order;
      for (std::size_t first = 0; first < entries.size(); first += batch) {
        if (first > 0) checkpoint();
        const std::size_t count = std::min(batch, entries.size() - first);
        for (std::size_t i = 0; i < count; ++i) ids[i] = scan_->ids_[entries[first + i].position];
        query_.distances(scan_->points_, {ids.data(), count}, infinity, distances.data());
        order[0] = 0;
        // Offers in ascending order shift nothing.
        if (count > 1) simd::run<simd::RoughOrder>(scan_->sketch_.level(), Span<const double>(distances.data(), count), order.data());
        for (std::size_t i = 0; i < count; ++i) result.offer(distances[order[i]], ids[order[i]]);
      }
      evaluations_ += entries.size();
      shortlist.clear_entries();
    }

    template <class Queries>
    std::size_t measure_all(const Queries& queries, std::size_t first, Span<Nearest> results) {
      for (Nearest& result : results) {
        checkpoint();
        query_.prepare(queries[first++]);
        offer_all(query_, scan_->points_, scan_->ids_, result);
      }
      return results.size() * scan_->ids_.size();
    }

    const DenseScan* scan_;
    std::size_t k_;
    Minkowski::Query query_;
    simd::Buffer<float> encoded_;
    simd::Buffer<float> scores_;
    simd::Buffer<float> run_minima_;  // at most 16 lanes for each 64 scores
    std::vector<detail::Shortlist> shortlists_;
    
    std::size_t evaluations_ = 0;
  };

 private:
  Minkowski metric_;
  DenseRows<T> points_;
  std::vector<PointId> ids_;
  detail::Sketch sketch_;
  std::size_t chunk_ = detail::Chunk::max_size;
};

}  // namespace dbl
