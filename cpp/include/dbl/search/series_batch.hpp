// Time warping from one query to a few series at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "dbl/search/envelope.hpp"
#include "dbl/simd/warp_kernel.hpp"

namespace dbl::detail {

/// One thread's query, and the arrays of the warp kernel. The series are laid into its lanes anew
/// for each batch, so that only those that lower bounds have let through take up a lane.
class SeriesBatch {
 public:
  static constexpr std::size_t most_lanes =
      simd::vector_bytes(simd::Level::avx512) / sizeof(double);

  SeriesBatch(const DTW& metric, simd::Level level)
      : metric_(&metric),
        level_(level),
        lanes_(simd::vector_bytes(level) / sizeof(double)),
        scalar_(metric),
        envelope_(metric, level) {}

  std::size_t lanes() const { return lanes_; }

  void prepare(const Series& query) {
    query_ = query;
    scalar_.prepare(query);
    envelope_.prepare(query);
  }

  /// Sets the distances to up to lanes() points, as DTW::Query::distance() would.
  void measure(Span<const Series> points, double bound, double* distances) {
    std::size_t shortest = points[0].size(), longest = shortest;
    for (const Series& point : points) {
      shortest = std::min(shortest, point.size());
      longest = std::max(longest, point.size());
    }
    if (std::max(longest * query_.columns, query_.size()) > most_values) {
      for (const Series& point : points) *distances++ = scalar_.distance(point, bound);
      return;
    }
    simd::WarpJob job{};
    job.query = query_;
    job.steps = longest;
    job.limit = DTW::sum_limit(bound, query_, longest);
    lay_points(points, envelope_.for_lengths(shortest, longest), job);
    lay_bands(points, job);
    sums_.resize(longest * lanes_);
    job.sums = sums_.data();
    const bool has_sums = query_.columns == 1 ? simd::run<simd::WarpSums<true>>(level_, job)
                                              : simd::run<simd::WarpSums<false>>(level_, job);
    for (std::size_t lane = 0; lane < points.size(); ++lane) {
      const double sum = sums_[(points[lane].size() - 1) * lanes_ + lane];
      const bool is_near = has_sums && sum <= job.limit;
      distances[lane] = is_near ? scalar_.distance_from_sum(points[lane], sum) : infinity;
    }
  }

 private:
  // Longer series are measured one by one, since the lanes take up to 400 bytes for each value.
  static constexpr std::size_t most_values = std::size_t{1} << 18;

  /// Spare lanes repeat the first point, so they keep no cell alive.
  static const Series& in_lane(Span<const Series> points, std::size_t lane) {
    return points[lane < points.size() ? lane : 0];
  }

  void lay_points(Span<const Series> points, Envelope envelope, simd::WarpJob& job) {
    const std::size_t size = job.steps * query_.columns;
    values_.resize(size * lanes_);
    rests_.resize(job.steps * lanes_);
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      interleave<decltype(isa)>(points, size);
      add_rests<decltype(isa)>(envelope, job.steps);
    });
    job.points = values_.data();
    job.rests = rests_.data();
  }

  /// Lays each point into its lane, and pads it to `size` values.
  template <class Isa>
  DBL_KERNEL void interleave(Span<const Series> points, std::size_t size) {
    constexpr std::size_t count = simd::lanes<double, Isa>;
    std::array<Span<const double>, count> sources;
    std::size_t common = size, at = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Series& point = in_lane(points, i);
      sources[i] = {point.values, point.size() * point.columns};
      common = std::min(common, sources[i].size());
    }
    double* const out = values_.data();
    for (; at + count <= common; at += count) {
      std::array<simd::Vector<double, Isa>, count> block;
      DBL_UNROLL
      for (std::size_t i = 0; i < count; ++i) simd::load(block[i], &sources[i][at]);
      simd::transpose(block);
      DBL_UNROLL
      for (std::size_t i = 0; i < count; ++i) simd::store(out + (at + i) * count, block[i]);
    }
    for (; at < size; ++at) {
      for (std::size_t i = 0; i < count; ++i)
        out[at * count + i] = at < sources[i].size() ? sources[i][at] : infinity;
    }
  }

  /// Adds up the gaps to the query's envelope from the last step back.
  template <class Isa>
  DBL_KERNEL void add_rests(Envelope envelope, std::size_t steps) {
    using V = simd::Vector<double, Isa>;
    constexpr std::size_t width = simd::lanes<double, Isa>;
    const std::size_t channels = query_.columns;
    const double* const values = values_.data();
    double* const rests = rests_.data();
    V rest{};
    for (std::size_t j = steps; j-- > 0;) {
      simd::store(rests + j * width, rest);
      V gaps{}, value{};
      for (std::size_t at = j * channels; at < (j + 1) * channels; ++at) {
        simd::load(value, values + at * width);
        add_gap<V>(gaps, value, envelope.lowest[at] - V{}, envelope.highest[at] - V{});
      }
      rest += value < infinity ? gaps : V{};
    }
  }

  void lay_bands(Span<const Series> points, simd::WarpJob& job) {
    std::array<Band, most_lanes> bands;
    job.narrowest = {query_.size(), job.steps};
    for (std::size_t lane = 0; lane < lanes_; ++lane) {
      const Band band = metric_->band(query_.size(), in_lane(points, lane).size());
      const std::size_t behind = std::min(band.behind, query_.size());
      const std::size_t ahead = std::min(band.ahead, job.steps);
      bands[lane] = {behind, ahead};
      job.widest = {std::max(job.widest.behind, behind), std::max(job.widest.ahead, ahead)};
      job.narrowest = {std::min(job.narrowest.behind, behind),
                       std::min(job.narrowest.ahead, ahead)};
    }
    const std::size_t centre = job.widest.behind + simd::warp_rows;
    penalties_.assign((centre + job.widest.ahead + simd::warp_rows + 1) * lanes_, infinity);
    for (std::size_t lane = 0; lane < lanes_; ++lane) {
      for (std::size_t at = centre - bands[lane].behind; at <= centre + bands[lane].ahead; ++at)
        penalties_[at * lanes_ + lane] = 0;
    }
    job.penalties = penalties_.data();
  }

  const DTW* metric_;
  simd::Level level_;
  std::size_t lanes_;
  DTW::Query scalar_;
  Series query_;
  QueryEnvelope envelope_;
  simd::Buffer<double> values_, rests_, penalties_, sums_;
};

}  // namespace dbl::detail
