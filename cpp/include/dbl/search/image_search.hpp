// Search through a map into Euclidean space. A mapped row is its image, and the bound on the
// image's error is its blur.
//
// The map rounds, which would break ties and blur close points. So the Euclidean neighbours are
// only candidates. They are measured directly, in order, until the next one is provably too far.
//
// Beside the contract of contract.hpp, the metric has
//
//   class Map {                                  // copied for each thread, so it may hold scratch
//     using Value = float or double;
//     explicit Map(const Metric&);
//     std::size_t columns() const;               // of an image
//     void set_origin(Point);                    // images near this point should have least blur
//     double write(Point, Value* image);         // returns the blur, which may be infinite
//     // Two rows at most `distance` apart, whose blurs add up to `blur`, have images whose
//     // computed Euclidean distance is at most this.
//     static double reach(double distance, double blur);
//   };
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "dbl/metrics/mahalanobis.hpp"
#include "dbl/metrics/minkowski.hpp"
#include "dbl/search/median.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/simd/tile.hpp"

namespace dbl {

/// The searcher that holds the points' images, in a `Euclidean` searcher over dense rows of them.
template <class Metric, class Euclidean, class Points>
class ImageSearch {
  using Map = typename Metric::Map;
  using Value = typename Map::Value;

 public:
  static constexpr std::size_t block_size = Euclidean::block_size;

  ImageSearch(Metric metric, const Points& points, std::vector<PointId> ids,
              const Execution& execution)
      : metric_(std::move(metric)),
        map_(metric_),
        image_metric_(2, map_.columns()),
        points_(points),
        ids_(std::move(ids)),
        images_(points.size() * map_.columns()),
        euclidean_(image_metric_, images(), map_points(execution), execution) {}

  // A copy's searcher would borrow the original's images.
  ImageSearch(const ImageSearch&) = delete;
  ImageSearch& operator=(const ImageSearch&) = delete;

  /// One thread's Euclidean search for candidates, and its direct measurement of them.
  class Worker {
   public:
    Worker(const ImageSearch& searcher, std::size_t k)
        : searcher_(&searcher),
          candidate_k_(k == 0 ? 0 : k + 2 + k / 4),
          map_(searcher.map_),
          query_(searcher.metric_),
          image_query_(searcher.image_metric_),
          euclidean_(searcher.euclidean_, candidate_k_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      images_.resize(results.size() * map_.columns());
      for (std::size_t i = 0; i < results.size(); ++i)
        blurs_[i] = map_.write(queries[first + i], &images_[i * map_.columns()]);
      evaluations_ = 0;
      find_candidates(results);
      for (std::size_t i = 0; i < results.size(); ++i) {
        query_.prepare(queries[first + i]);
        if (!settle(i, results[i])) doubted_.push_back(i);
        if (doubted_.size() < simd::tile_rows && i + 1 < results.size()) continue;
        find_rivals(results);
        for (std::size_t j = 0; j < doubted_.size(); ++j) {
          query_.prepare(queries[first + doubted_[j]]);
          refine(rivals_[j].finish(), candidate_k_, doubted_[j], results[doubted_[j]]);
        }
        doubted_.clear();
      }
      return evaluations_;
    }

   private:
    DenseRows<Value> images(std::size_t count) const {
      return {images_.data(), count, map_.columns()};
    }

    /// A point whose image is further than this from that of query i cannot enter the result.
    double reach(std::size_t i, const ResultSet& result) const {
      return Map::reach(result.bound(), blurs_[i] + searcher_->blur_);
    }

    void find_candidates(Span<ResultSet> results) {
      while (candidates_.size() < results.size())
        candidates_.push_back(ResultSet::nearest(std::max<std::size_t>(candidate_k_, 1)));
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (candidate_k_ == 0) candidates_[i] = ResultSet::within(reach(i, results[i]));
        candidates_[i].clear();
      }
      euclidean_.search(images(results.size()), 0, {candidates_.data(), results.size()});
    }

    /// Measures the outliers and the candidates of query i. Returns whether no other point matters.
    bool settle(std::size_t i, ResultSet& result) {
      if (blurs_[i] + searcher_->blur_ == infinity) {
        offer_all(query_, searcher_->points_, searcher_->ids_, result);
        evaluations_ += searcher_->ids_.size();
        return true;
      }
      const Span<const Neighbor> found = candidates_[i].finish();
      const bool is_settled = refine(found, 0, i, result);
      if (!searcher_->outliers_.empty()) image_query_.prepare(images(i + 1)[i]);
      for (const auto& [id, blur] : searcher_->outliers_) {
        const double apart = image_query_.distance(searcher_->images()[id], infinity);
        if (apart <= Map::reach(result.bound(), blurs_[i] + blur)) measure(id, result);
      }
      return is_settled || candidate_k_ == 0 || found.size() < candidate_k_;
    }

    /// Measures candidates from this rank on. Returns whether it came to one that is too far.
    bool refine(Span<const Neighbor> found, std::size_t rank, std::size_t i, ResultSet& result) {
      for (; rank < found.size(); ++rank) {
        if (found[rank].distance > reach(i, result)) return true;
        measure(found[rank].id, result);
      }
      return false;
    }

    void measure(PointId id, ResultSet& result) {
      if (++evaluations_ % 16 == 0) checkpoint();
      result.offer(query_.distance(searcher_->points_[id], result.bound()), id);
    }

    /// Lists all the images within reach of the queries that ties have left in doubt. Each list
    /// starts with the candidates that were measured.
    void find_rivals(Span<ResultSet> results) {
      if (doubted_.empty()) return;
      if (!by_radius_) by_radius_.emplace(searcher_->euclidean_, 0);
      doubted_images_.clear();
      while (rivals_.size() < doubted_.size()) rivals_.push_back(ResultSet::within(0));
      for (std::size_t j = 0; j < doubted_.size(); ++j) {
        const Span<const Value> image = images(results.size())[doubted_[j]];
        doubted_images_.insert(doubted_images_.end(), image.begin(), image.end());
        const ResultSet empty = ResultSet::within(reach(doubted_[j], results[doubted_[j]]));
        rivals_[j] = empty;  // a copy, unlike a move, keeps the list's memory
      }
      const DenseRows<Value> rows{doubted_images_.data(), doubted_.size(), map_.columns()};
      by_radius_->search(rows, 0, {rivals_.data(), rows.size()});
    }

    const ImageSearch* searcher_;
    std::size_t candidate_k_;
    Map map_;
    typename Metric::Query query_;
    Minkowski::Query image_query_;
    typename Euclidean::Worker euclidean_;
    std::optional<typename Euclidean::Worker> by_radius_;
    std::vector<Value> images_;
    std::array<double, block_size> blurs_{};
    std::vector<ResultSet> candidates_;
    std::vector<std::size_t> doubted_;
    std::vector<Value> doubted_images_;
    std::vector<ResultSet> rivals_;
    std::size_t evaluations_ = 0;
  };

 private:
  DenseRows<Value> images() const { return {images_.data(), points_.size(), map_.columns()}; }

  /// Takes the most central of a few points, as the blur grows with the distance from the origin.
  void choose_origin() {
    std::vector<double> blurs(std::min<std::size_t>(ids_.size(), 7));
    const auto sample = [&](std::size_t i) { return ids_[i * ids_.size() / blurs.size()]; };
    Neighbor best{infinity, no_point};
    for (std::size_t i = 0; i < blurs.size(); ++i) {
      map_.set_origin(points_[sample(i)]);
      for (std::size_t j = 0; j < blurs.size(); ++j)
        blurs[j] = map_.write(points_[sample(j)], images_.data());
      best = std::min(best, Neighbor{detail::median(blurs), sample(i)});
    }
    map_.set_origin(points_[best.id]);
  }

  /// Returns the points to index. Outliers stay apart, or their blur would widen every search.
  std::vector<PointId> map_points(const Execution& execution) {
    choose_origin();
    std::vector<double> blurs(ids_.size());
    parallel_blocks(
        execution, ids_.size(), 64, [this] { return map_; },
        [&](Map& map, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i)
            blurs[i] = map.write(points_[ids_[i]], &images_[ids_[i] * map.columns()]);
        });
    const double limit = 4096 * detail::median(blurs);
    std::vector<PointId> ordinary;
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      if (blurs[i] > limit) {
        outliers_.emplace_back(ids_[i], blurs[i]);
      } else {
        ordinary.push_back(ids_[i]);
        blur_ = std::max(blur_, blurs[i]);
      }
    }
    return ordinary;
  }

  Metric metric_;
  Map map_;
  Minkowski image_metric_;
  Points points_;
  std::vector<PointId> ids_;
  simd::Buffer<Value> images_;
  double blur_ = 0;                                   // the largest of any indexed point
  std::vector<std::pair<PointId, double>> outliers_;  // each with its blur
  Euclidean euclidean_;
};

/// The searcher for Mahalanobis distances, whose images are whitened rows.
template <class Euclidean, class Points>
using Whitened = ImageSearch<Mahalanobis, Euclidean, Points>;

}  // namespace dbl
