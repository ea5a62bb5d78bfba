// The SIMD searcher for dense rows: float32 scores rule points out, float64 measures the rest.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "dbl/search/scan.hpp"
#include "dbl/search/shortlist.hpp"

namespace dbl {

/// Holds a float32 copy of the points. Orders other than 1, 2 and infinity measure every point.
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
        : scan_(&scan), k_(k), query_(scan.metric_), scores_(simd::tile_rows * scan.chunk_) {}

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
        query_.prepare(queries[first + i]);
        simd::run<Encode>(sketch.level(), *this, i);
      }
      for (std::size_t point = 0; point < sketch.padded_size(); point += scan_->chunk_) {
        if (point > 0) checkpoint();
        const std::size_t count = std::min(scan_->chunk_, sketch.padded_size() - point);
        const bool last = point + count == sketch.padded_size();
        for (std::size_t tile = 0; tile < results.size(); tile += simd::tile_rows) {
          const std::size_t rows = std::min(simd::tile_rows, results.size() - tile);
          sketch.score(encoded_.data() + tile * sketch.columns(), rows, point, count,
                       scores_.data());
          for (std::size_t i = tile; i < tile + rows; ++i) {
            const float* const scores = scores_.data() + (i - tile) * count;
            if (!simd::run<Sift>(sketch.level(), shortlists_[i], scores, point, count, last, k_))
              continue;
            query_.prepare(queries[first + i]);
            measure_shortlist(shortlists_[i], results[i]);
          }
        }
      }
      return evaluations_;
    }

   private:
    struct Encode {
      template <class Isa>
      DBL_KERNEL static void run(Worker& worker, std::size_t i) {
        const detail::Sketch& sketch = worker.scan_->sketch_;
        float* const out = worker.encoded_.data() + i * sketch.columns();
        worker.shortlists_[i].reset(sketch.encode(worker.query_.values(), out));
      }
    };

    /// Returns whether to measure the shortlist now: at the end, or when near-ties crowd it.
    struct Sift {
      template <class Isa>
      DBL_KERNEL static bool run(detail::Shortlist& shortlist, const float* scores,
                                 std::size_t first, std::size_t count, bool last, std::size_t k) {
        shortlist.read<Isa>(scores, first, count);
        const std::size_t crowd = 4 * k + 128;
        if (!last && shortlist.entries().size() <= 2 * crowd) return false;
        shortlist.prune<Isa>();
        return last || shortlist.entries().size() > crowd;
      }
    };

    void measure_shortlist(detail::Shortlist& shortlist, Nearest& result) {
      const Span<const detail::Shortlist::Entry> entries = shortlist.entries();
      survivors_.resize(entries.size());
      for (std::size_t i = 0; i < entries.size(); ++i)
        survivors_[i] = scan_->ids_[entries[i].position];
      offer_all(query_, scan_->points_, survivors_, result);
      evaluations_ += entries.size();
      shortlist.clear_entries();
      shortlist.limit(scan_->sketch_.key(result.bound()));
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
    std::vector<detail::Shortlist> shortlists_;
    std::vector<PointId> survivors_;
    std::size_t evaluations_ = 0;
  };

 private:
  Minkowski metric_;
  DenseRows<T> points_;
  std::vector<PointId> ids_;
  detail::Sketch sketch_;
  std::size_t chunk_ = detail::Shortlist::max_chunk;
};

}  // namespace dbl
