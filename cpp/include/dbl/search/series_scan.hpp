// Search among time series by dynamic time warping.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "dbl/search/results.hpp"
#include "dbl/search/series_batch.hpp"

namespace dbl {

/// The searcher that gives every point a lower bound, and warps them in ascending order of it until
/// the rest are ruled out. It holds each point's envelope, which is twice the size of the point.
class SeriesScan {
 public:
  static constexpr std::size_t block_size = 8;

  SeriesScan(const DTW& metric, const SeriesSet& points, std::vector<PointId> ids,
             const Execution& execution, simd::Level level = simd::active_level())
      : metric_(metric), points_(points), ids_(std::move(ids)), level_(level) {
    const std::size_t values = start_of(points.size());
    detail::require(values > 0, "a series needs at least one step and one channel");
    std::sort(ids_.begin(), ids_.end(), [&](PointId a, PointId b) {
      return std::pair(points[a].size(), a) < std::pair(points[b].size(), b);
    });
    extremes_.resize(2 * values);
    parallel_blocks(
        execution, ids_.size(), 1 + 65536 * points.size() / values,
        [] { return simd::Buffer<double>(); },
        [&](simd::Buffer<double>& scratch, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) {
            const Series point = points[ids_[i]];
            const Band band = metric.band(point.size(), point.size());
            simd::run<detail::FillEnvelope>(level, point, band, point.size(), scratch,
                                            &extremes_[2 * start_of(ids_[i])]);
          }
        });
  }

  /// One thread's block of queries, with a lower bound for each of them and each point.
  class Worker {
   public:
    Worker(const SeriesScan& scan, std::size_t /*k*/)
        : scan_(&scan),
          batch_(scan.metric_, scan.level_),
          envelopes_(block_size, {scan.metric_, scan.level_}) {}

    std::size_t search(const SeriesSet& queries, std::size_t first, Span<ResultSet> results) {
      DTW::require_channels(queries.steps, scan_->points_.steps.columns);
      evaluations_ = 0;
      bound_all(queries.slice(first, results.size()));
      for (std::size_t i = 0; i < results.size(); ++i) {
        query_ = queries[first + i];
        batch_.prepare(query_);
        find({&candidates_[i * scan_->ids_.size()], scan_->ids_.size()}, results[i]);
      }
      return evaluations_;
    }

   private:
    /// A point, with a lower bound on its sum.
    struct Candidate {
      double least_sum;
      PointId id;

      bool operator<(const Candidate& other) const { return least_sum < other.least_sum; }
    };

    /// Makes each point a candidate for each query. Points of nearly one length share an envelope.
    void bound_all(const SeriesSet& queries) {
      const std::vector<PointId>& ids = scan_->ids_;
      const SeriesSet points = scan_->points_;
      candidates_.resize(queries.size() * ids.size());
      for (std::size_t i = 0; i < queries.size(); ++i) envelopes_[i].prepare(queries[i]);
      for (std::size_t first = 0, end = 0; first < ids.size(); first = end) {
        const std::size_t shortest = points[ids[first]].size();
        const auto is_alike = [&](PointId id) {
          return points[id].size() <= shortest * 33 / 32 + 2;
        };
        end = static_cast<std::size_t>(std::partition_point(ids.begin(), ids.end(), is_alike) -
                                       ids.begin());
        std::array<detail::Envelope, block_size> envelopes{};
        for (std::size_t i = 0; i < queries.size(); ++i)
          envelopes[i] = envelopes_[i].for_lengths(shortest, points[ids[end - 1]].size());
        // Each point comes from memory once for all the queries.
        simd::run_lambda(scan_->level_, [&](auto isa) DBL_LAMBDA {
          for (std::size_t at = first; at < end; ++at) {
            const Series point = points[ids[at]];
            const detail::Envelope of_point = scan_->envelope_of(ids[at]);
            for (std::size_t i = 0; i < queries.size(); ++i) {
              candidates_[i * ids.size() + at] = {
                  detail::least_sum<decltype(isa)>(queries[i], envelopes[i], point, of_point),
                  ids[at]};
            }
            pacer_.advance(point.size() * point.columns);
          }
        });
      }
    }

    double limit(const ResultSet& result) const {
      return DTW::sum_limit(result.bound(), query_, scan_->points_[scan_->ids_.back()].size());
    }

    void find(Span<Candidate> candidates, ResultSet& result) {
      // The most promising few give a bound, which spares most others the sort.
      const std::size_t seeds =
          std::min(detail::round_up(result.k(), batch_.lanes()), candidates.size());
      Candidate* const others = candidates.begin() + seeds;
      std::partial_sort(candidates.begin(), others, candidates.end());
      visit(candidates.slice(0, seeds), result);
      const double most = limit(result);
      Candidate* const end = std::remove_if(
          others, candidates.end(), [&](const Candidate& each) { return each.least_sum > most; });
      std::sort(others, end);
      visit(candidates.slice(seeds, static_cast<std::size_t>(end - others)), result);
    }

    /// Measures and offers these ascending candidates, up to the first that is ruled out.
    void visit(Span<Candidate> candidates, ResultSet& result) {
      std::array<Series, detail::SeriesBatch::most_lanes> points;
      std::array<double, detail::SeriesBatch::most_lanes> distances;
      for (std::size_t first = 0; first < candidates.size();) {
        const double most = limit(result);
        std::size_t count = 0;
        for (; count < std::min(batch_.lanes(), candidates.size() - first); ++count) {
          if (candidates[first + count].least_sum > most) break;
          points[count] = scan_->points_[candidates[first + count].id];
          pacer_.advance(points[count].size() * query_.size());
        }
        if (count == 0) return;
        batch_.measure({points.data(), count}, result.bound(), distances.data());
        for (std::size_t i = 0; i < count; ++i) result.offer(distances[i], candidates[first++].id);
        evaluations_ += count;
      }
    }

    const SeriesScan* scan_;
    detail::SeriesBatch batch_;
    std::vector<detail::QueryEnvelope> envelopes_;
    Series query_;
    std::vector<Candidate> candidates_;
    std::size_t evaluations_ = 0;
    Pacer pacer_;
  };

 private:
  /// The number of values in the points before this one.
  std::size_t start_of(std::size_t id) const {
    return static_cast<std::size_t>(points_.offsets[id] - points_.offsets[0]) *
           points_.steps.columns;
  }

  detail::Envelope envelope_of(PointId id) const {
    return {&extremes_[2 * start_of(id)], &extremes_[start_of(id) + start_of(id + 1)]};
  }

  DTW metric_;
  SeriesSet points_;
  std::vector<PointId> ids_;  // by ascending length
  simd::Level level_;
  simd::Buffer<double> extremes_;
};

}  // namespace dbl
