// Lower bounds on time warping that cost one pass over a series (Keogh and Ratanamahatana, 2005).
#pragma once

#include <algorithm>
#include <cstddef>

#include "dbl/metrics/dtw.hpp"
#include "dbl/simd/shuffle.hpp"

namespace dbl::detail {

/// For each step of another series, the least and the greatest value of each channel among the
/// steps of this one that it may meet. A path pays at least each step's gap to that range.
struct Envelope {
  const double* lowest;
  const double* highest;
};

/// The kernel that writes an envelope's lowest values and then its highest, for so many steps of
/// another series. `band` is as if this series were the query, and reaches each of those steps.
struct FillEnvelope {
  template <class Isa>
  DBL_KERNEL static void run(const Series& series, Band band, std::size_t steps,
                             simd::Buffer<double>& scratch, double* out) {
    // Step j meets steps j - ahead to j + behind, which padding turns into j to j + width - 1.
    const std::size_t before = std::min(band.ahead, steps - 1);
    const std::size_t width = before + 1 + std::min(band.behind, series.size() - 1);
    const std::size_t channels = series.columns, size = (steps + width - 1) * channels;
    const std::size_t copied = std::min(series.size() * channels, size - before * channels);
    scratch.resize(size + simd::lanes<double, Isa>);
    const auto fill = [&](auto fold, double padding, double* extremes) DBL_LAMBDA {
      std::fill(scratch.begin(), scratch.end(), padding);
      std::copy_n(series.values, copied, scratch.data() + before * channels);
      slide<Isa, decltype(fold)>(scratch.data(), size, width, channels);
      std::copy_n(scratch.data(), steps * channels, extremes);
    };
    fill(simd::Least(), infinity, out);
    fill(simd::Greatest(), -infinity, out + steps * channels);
  }

 private:
  /// Folds into each step the `width` - 1 that follow it, by doubling the width that is covered.
  template <class Isa, class Fold>
  DBL_KERNEL static void slide(double* values, std::size_t size, std::size_t width,
                               std::size_t channels) {
    for (std::size_t covered = 1; covered < width;) {
      const std::size_t shift = std::min(covered, width - covered);
      covered += shift;
      size -= shift * channels;
      for (std::size_t at = 0; at < size; at += simd::lanes<double, Isa>) {
        simd::Vector<double, Isa> here, later;
        simd::load(here, values + at);
        simd::load(later, values + at + shift * channels);
        Fold::fold(here, later);
        simd::store(values + at, here);
      }
    }
  }
};

/// The envelope of one query, which is kept for as long as the same lengths are asked for.
class QueryEnvelope {
 public:
  QueryEnvelope(const DTW& metric, simd::Level level) : metric_(&metric), level_(level) {}

  void prepare(const Series& query) {
    query_ = query;
    shortest_ = longest_ = 0;
  }

  /// Returns one that holds for all points of these lengths. It lasts until the next call.
  Envelope for_lengths(std::size_t shortest, std::size_t longest) {
    Band band = widest_band(shortest, longest);
    // If every step meets every other, an envelope for many more lengths is just as tight.
    if (band.ahead + 1 >= longest && band.behind + 1 >= query_.size()) {
      longest = shortest_ == 1 && longest <= longest_ ? longest_ : 2 * longest;
      shortest = 1;
      band = widest_band(shortest, longest);
    }
    const std::size_t size = longest * query_.columns;
    if (shortest != shortest_ || longest != longest_) {
      extremes_.resize(2 * size);
      simd::run<FillEnvelope>(level_, query_, band, longest, scratch_, extremes_.data());
      shortest_ = shortest;
      longest_ = longest;
    }
    return {extremes_.data(), extremes_.data() + size};
  }

 private:
  /// Neither side of a band is wider at a length between these two.
  Band widest_band(std::size_t shortest, std::size_t longest) const {
    const Band a = metric_->band(query_.size(), shortest);
    const Band b = metric_->band(query_.size(), longest);
    return {std::max(a.behind, b.behind), std::max(a.ahead, b.ahead)};
  }

  const DTW* metric_;
  simd::Level level_;
  Series query_;
  std::size_t shortest_ = 0;
  std::size_t longest_ = 0;
  simd::Buffer<double> extremes_, scratch_;
};

/// Adds the squared gap between a value and a range, for numbers or for vectors.
template <class T>
DBL_KERNEL void add_gap(T& sum, const T& value, const T& lowest, const T& highest) {
  T nearest = value;
  simd::Greatest::fold(nearest, lowest);
  simd::Least::fold(nearest, highest);
  sum += (value - nearest) * (value - nearest);
}

/// Returns the sum of the squared gaps to an envelope of the values from `at` up to `end`.
template <class Isa>
DBL_KERNEL double sum_of_gaps(const double* values, Envelope envelope, std::size_t at,
                              std::size_t end) {
  using V = simd::Vector<double, Isa>;
  constexpr std::size_t lanes = simd::lanes<double, Isa>;
  const auto add_vector = [&](V& sums, std::size_t first) DBL_LAMBDA {
    V value, lowest, highest;
    simd::load(value, values + first);
    simd::load(lowest, envelope.lowest + first);
    simd::load(highest, envelope.highest + first);
    add_gap(sums, value, lowest, highest);
  };
  V even{}, odd{};
  for (; at + 2 * lanes <= end; at += 2 * lanes) {
    add_vector(even, at);
    add_vector(odd, at + lanes);
  }
  if (at + lanes <= end) {
    add_vector(even, at);
    at += lanes;
  }
  double sum = simd::reduce<simd::Total>(even + odd);
  for (; at < end; ++at) add_gap(sum, values[at], envelope.lowest[at], envelope.highest[at]);
  return sum;
}

/// Returns a lower bound on the sum between two series, for DTW::sum_limit(). It counts the first
/// and the last cell, which every path visits, and between them the gaps of one series' steps to
/// the other's envelope. The point's envelope counts only if the lengths are equal.
template <class Isa>
DBL_KERNEL double least_sum(const Series& query, Envelope of_query, const Series& point,
                            Envelope of_point) {
  const std::size_t channels = point.columns, last = (point.size() - 1) * channels;
  double sum = dense_sum(NormTwo(), point.values, query.values, channels);
  if (point.size() == 1) return sum;
  sum += dense_sum(NormTwo(), point.values + last, query[query.size() - 1].data(), channels);
  const double gaps = sum_of_gaps<Isa>(point.values, of_query, channels, last);
  if (point.size() != query.size()) return sum + gaps;
  return sum + std::max(gaps, sum_of_gaps<Isa>(query.values, of_point, channels, last));
}

}  // namespace dbl::detail
