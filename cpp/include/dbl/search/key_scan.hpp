// Search among dense rows by keys: numbers that SIMD computes, and that rise with the distance.
//
// Keys are summed in float64 and then rounded to float32, which keeps their order. A point is
// measured directly if its key is at most the cutoff for the result's bound.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "dbl/metrics/mismatch.hpp"
#include "dbl/metrics/nan_euclidean.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/results.hpp"
#include "dbl/simd/shuffle.hpp"
#include "dbl/simd/tile.hpp"

namespace dbl {
namespace detail {

/// Dense points as the panels of simd::Tiles. The last point pads them to whole runs.
template <class Value>
class Panels {
 public:
  static constexpr std::size_t run_size = 64;

  /// Holds value_of(x) for each value x of points[ids].
  template <class T, class ValueOf>
  Panels(const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution,
         const ValueOf& value_of)
      : columns_(points.columns), values_(round_up(ids.size(), run_size) * columns_) {
    const std::size_t width = simd::panel_width<Value>(level_);
    parallel_for(execution, values_.size() / columns_, 256, [&](std::size_t i) {
      const Span<const T> row = points[ids[std::min(i, ids.size() - 1)]];
      Value* const out = &values_[i / width * width * columns_ + i % width];
      for (std::size_t j = 0; j < columns_; ++j) out[j * width] = value_of(row[j]);
    });
  }

  simd::Level level() const { return level_; }

  /// Applies a tile rule to some rows and to `count` points from `first`, which are whole runs.
  template <class Rule>
  void run(const DenseRows<Value>& rows, std::size_t first, std::size_t count,
           const Rule& rule) const {
    const Value* const panels = &values_[first * columns_];
    const simd::TileJob<Value> job{rows.values, rows.size(), columns_, panels, count, columns_};
    simd::run<simd::Tiles>(level_, job, rule);
  }

 private:
  simd::Level level_ = simd::active_level();
  std::size_t columns_;
  simd::Buffer<Value> values_;
};

/// The base of tile rules that sum from zero, into a row-major matrix of floats.
struct KeySums {
  float* keys;
  std::size_t stride;

  template <class V>
  DBL_KERNEL static void start(V& sum, std::size_t /*row*/, std::size_t /*first*/) {
    sum = V{};
  }

  template <class V>
  DBL_KERNEL void finish(const V& sum, std::size_t row, std::size_t first) const {
    using Floats = typename simd::VectorOf<float, sizeof(V) / sizeof(sum[0]) * 4>::Type;
    simd::store(keys + row * stride + first, __builtin_convertvector(sum, Floats));
  }
};

/// The keys of Hamming's distance, which are the numbers of unequal columns.
class UnequalKeys {
 public:
  using Metric = Hamming;

  template <class T>
  UnequalKeys(const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution)
      : panels_(points, ids, execution, [](double value) { return value; }) {}

  simd::Level level() const { return panels_.level(); }

  void write(const DenseRows<double>& queries, std::size_t first, std::size_t count, float* keys,
             std::vector<float>& /*scratch*/) const {
    panels_.run(queries, first, count, Unequal{{keys, count}});
  }

  static double cutoff(double bound, double columns) {
    const double nearest = std::round(std::min(bound, 1.0) * columns);
    return nearest / columns <= bound ? nearest : nearest - 1;
  }

 private:
  /// The tile rule that counts unequal values.
  struct Unequal : KeySums {
    template <class Isa, class V>
    DBL_KERNEL static void add(V& sum, double query, const V& points) {
      sum += points != query ? V{} + 1 : V{};
    }
  };

  Panels<double> panels_;
};

/// The keys of rows with gaps, which are their mean squared differences. With no column in common
/// the key is NaN, which is below no cutoff.
class GapKeys {
 public:
  using Metric = NanEuclidean;

  template <class T>
  GapKeys(const DenseRows<T>& points, Span<const PointId> ids, const Execution& execution)
      : panels_(points, ids, execution, [](double value) { return value; }),
        presence_(points, ids, execution, presence) {}

  simd::Level level() const { return panels_.level(); }

  void write(const DenseRows<double>& queries, std::size_t first, std::size_t count, float* keys,
             std::vector<float>& scratch) const {
    const std::size_t values = queries.size() * queries.columns;
    scratch.resize(values);
    std::transform(queries.values, queries.values + values, scratch.begin(), presence);
    presence_.run({scratch.data(), queries.size(), queries.columns}, first, count,
                  SharedColumns{{keys, count}});
    panels_.run(queries, first, count, MeanSquares{{keys, count}});
  }

  /// The margin covers float64 sums in another order. A count in float32 is exact only up to
  /// 2^24. Where a sum of squares overflows, the cutoff of its distance is infinite too.
  static double cutoff(double bound, double columns) {
    return columns > 0x1p24 ? infinity : bound * bound / columns * (1 + 0x1p-20);
  }

 private:
  static float presence(double value) { return std::isnan(value) ? 0.0F : 1.0F; }

  /// The tile rule that counts the columns that both rows have.
  struct SharedColumns : KeySums {
    template <class Isa, class V>
    DBL_KERNEL static void add(V& sum, float query, const V& points) {
      sum += query * points;
    }
  };

  /// The tile rule that adds squares but for NaN, and divides by the counts that it overwrites.
  struct MeanSquares : KeySums {
    template <class Isa, class V>
    DBL_KERNEL static void add(V& sum, double query, const V& points) {
      const V square = (points - query) * (points - query);
      sum += square > 0 ? square : V{};
    }

    template <class V>
    DBL_KERNEL void finish(const V& sum, std::size_t row, std::size_t first) const {
      V counts;
      simd::load_wide(counts, keys + row * stride + first);
      KeySums::finish(sum / counts, row, first);
    }
  };

  Panels<double> panels_;
  Panels<float> presence_;
};

/// The searcher that filters by Keys, one of the two classes above.
template <class Keys, class T>
class KeyScan {
  using Metric = typename Keys::Metric;
  static constexpr std::size_t run_size = Panels<double>::run_size;

 public:
  static constexpr std::size_t block_size = 8 * simd::tile_rows;

  KeyScan(const Metric& metric, const DenseRows<T>& points, std::vector<PointId> ids,
          const Execution& execution)
      : metric_(metric), points_(points), ids_(std::move(ids)), keys_(points, ids_, execution) {}

  /// One thread's queries, and their keys for one chunk of the points.
  class Worker {
   public:
    Worker(const KeyScan& scan, std::size_t /*k*/) : scan_(&scan) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      while (queries_.size() < results.size()) queries_.emplace_back(scan_->metric_);
      rows_.clear();
      for (std::size_t i = 0; i < results.size(); ++i) {
        queries_[i].prepare(queries[first + i]);
        rows_.insert(rows_.end(), queries_[i].row().begin(), queries_[i].row().end());
      }
      return sweep(results);
    }

   private:
    std::size_t sweep(Span<ResultSet> results) {
      const DenseRows<double> rows{rows_.data(), results.size(), scan_->points_.columns};
      // A chunk's panels stay in the L2 cache while the queries pass over them.
      const std::size_t chunk = run_size * std::clamp<std::size_t>(256 / rows.columns, 1, 8);
      const std::size_t padded_size = round_up(scan_->ids_.size(), run_size);
      keys_.resize(results.size() * chunk);
      evaluations_ = 0;
      for (std::size_t first = 0; first < padded_size; first += chunk) {
        const std::size_t count = std::min(chunk, padded_size - first);
        pacer_.advance(count * rows_.size() / 16);
        scan_->keys_.write(rows, first, count, keys_.data(), scratch_);
        for (std::size_t i = 0; i < results.size(); ++i)
          sift({&keys_[i * count], count}, first, queries_[i], results[i]);
      }
      return evaluations_;
    }

    /// Points come in ascending order, so a tie with a full result's last point cannot enter.
    float cutoff(const ResultSet& result) const {
      const double bound = result.bound();
      const bool admits_ties = result.admits(bound, no_point - 1);
      const auto columns = static_cast<double>(scan_->points_.columns);
      const double key = Keys::cutoff(admits_ties ? bound : std::nextafter(bound, -1.0), columns);
      return key <= std::numeric_limits<float>::max() ? static_cast<float>(key)
                                                      : std::numeric_limits<float>::infinity();
    }

    void sift(Span<const float> keys, std::size_t first, const typename Metric::Query& query,
              ResultSet& result) {
      float most = cutoff(result);
      for (std::size_t run = 0; run < keys.size(); run += run_size) {
        std::uint64_t lanes = simd::run<simd::LanesAtMost>(scan_->keys_.level(), &keys[run], most);
        for (; lanes != 0; lanes &= lanes - 1) {
          const std::size_t place = run + static_cast<std::size_t>(__builtin_ctzll(lanes));
          if (first + place >= scan_->ids_.size() || keys[place] > most) continue;
          const PointId id = scan_->ids_[first + place];
          ++evaluations_;
          if (result.offer(query.distance(scan_->points_[id], result.bound()), id))
            most = cutoff(result);
        }
      }
    }

    const KeyScan* scan_;
    std::vector<typename Metric::Query> queries_;
    std::vector<double> rows_;
    simd::Buffer<float> keys_;
    std::vector<float> scratch_;
    std::size_t evaluations_ = 0;
    Pacer pacer_;
  };

 private:
  Metric metric_;
  DenseRows<T> points_;
  std::vector<PointId> ids_;
  Keys keys_;
};

}  // namespace detail

/// The searcher for Hamming's distance to dense rows. It holds a float64 copy of them.
template <class T>
using HammingScan = detail::KeyScan<detail::UnequalKeys, T>;

/// The searcher for dense rows with gaps. It holds 12 bytes for each value.
template <class T>
using NanEuclideanScan = detail::KeyScan<detail::GapKeys, T>;

}  // namespace dbl
