// Mahalanobis search. A whitened row is called its image, and the bound on its error its blur.
//
// Whitening rounds, which would break ties and blur close points. So the Euclidean neighbours are
// only candidates. They are measured directly, in order, until the next one is provably too far.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <list>
#include <stdexcept>
#include <utility>
#include <vector>

#include "dbl/metrics/mahalanobis.hpp"
#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/median.hpp"
#include "dbl/search/results.hpp"

namespace dbl {

/// The searcher that holds the points' images, in a `Euclidean` searcher over DenseRows<double>.
template <class Euclidean, class Points>
class Whitened {
 public:
  static constexpr std::size_t block_size = Euclidean::block_size;

  Whitened(const Mahalanobis& metric, const Points& points, const std::vector<PointId>& ids,
           const Execution& execution)
      : metric_(metric),
        image_metric_(2, metric.rank()),
        points_(points),
        images_(points.size() * metric.rank()),
        euclidean_(image_metric_, images(), whiten_points(ids, execution), execution) {}

  // A copy's searcher would borrow the original's images.
  Whitened(const Whitened&) = delete;
  Whitened& operator=(const Whitened&) = delete;

  /// One thread's Euclidean search for candidates, and its direct measurement of them.
  class Worker {
   public:
    Worker(const Whitened& searcher, std::size_t k)
        : searcher_(&searcher),
          candidate_k_(k == 0 ? 0 : k + 2 + k / 4),
          query_(searcher.metric_),
          image_query_(searcher.image_metric_),
          euclidean_(searcher.euclidean_, candidate_k_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      const std::size_t rank = searcher_->metric_.rank();
      images_.resize(results.size() * rank);
      blurs_.resize(results.size());
      if (candidate_k_ == 0) candidates_.clear();
      for (std::size_t i = 0; i < results.size(); ++i) {
        blurs_[i] = searcher_->whiten(queries[first + i], offset_, &images_[i * rank]);
        if (candidate_k_ == 0) {
          candidates_.push_back(ResultSet::within(reach(results[i], blurs_[i] + searcher_->blur_)));
        } else {
          if (i == candidates_.size()) candidates_.push_back(ResultSet::nearest(candidate_k_));
          candidates_[i].clear();
        }
      }
      const DenseRows<double> images{images_.data(), results.size(), rank};
      euclidean_.search(images, 0, Span<ResultSet>(candidates_.data(), results.size()));
      std::size_t evaluations = 0;
      for (std::size_t i = 0; i < results.size(); ++i) {
        query_.prepare(queries[first + i]);
        std::size_t measured = 0;
        bool settled = refine(candidates_[i], blurs_[i], measured, results[i]);
        if (candidate_k_ > 0) {
          for (auto wider = wider_.begin(); !settled; ++wider) {
            if (wider == wider_.end())
              wider = wider_.emplace(wider, searcher_->euclidean_, 4 * measured);
            wider->candidates.clear();
            wider->worker.search(images, i, {&wider->candidates, 1});
            settled = refine(wider->candidates, blurs_[i], measured, results[i]);
          }
        }
        evaluations += measured + measure_outliers(images[i], blurs_[i], results[i]);
      }
      return evaluations;
    }

   private:
    /// A search for more candidates, when ties leave the first ones in doubt.
    struct Wider {
      Wider(const Euclidean& euclidean, std::size_t k)
          : worker(euclidean, k), candidates(ResultSet::nearest(k)) {}

      typename Euclidean::Worker worker;
      ResultSet candidates;
    };

    /// Measures the candidates from number `measured` on. Returns whether no further one matters.
    bool refine(ResultSet& candidates, double blur, std::size_t& measured, ResultSet& result) {
      const Span<const Neighbor> found = candidates.finish();
      for (; measured < found.size(); ++measured) {
        if (found[measured].distance > reach(result, blur + searcher_->blur_)) return true;
        if (measured % 16 == 0) checkpoint();
        const PointId id = found[measured].id;
        result.offer(query_.distance(searcher_->points_[id], result.bound()), id);
      }
      return candidate_k_ == 0 || found.size() < candidates.k();
    }

    std::size_t measure_outliers(Span<const double> image, double blur, ResultSet& result) {
      image_query_.prepare(image);
      std::size_t measured = 0;
      for (const auto& [id, outlier_blur] : searcher_->outliers_) {
        const double apart = image_query_.distance(searcher_->images()[id], infinity);
        if (apart > reach(result, blur + outlier_blur)) continue;
        if (measured++ % 16 == 0) checkpoint();
        result.offer(query_.distance(searcher_->points_[id], result.bound()), id);
      }
      return measured;
    }

    /// A point whose image is further than this cannot enter the result.
    static double reach(const ResultSet& result, double blur) {
      return std::hypot(result.bound(), blur) + std::numeric_limits<double>::min();
    }

    const Whitened* searcher_;
    std::size_t candidate_k_;
    Mahalanobis::Query query_;
    Minkowski::Query image_query_;
    typename Euclidean::Worker euclidean_;
    detail::Nonzeros offset_;
    std::vector<double> images_;
    std::vector<double> blurs_;
    std::vector<ResultSet> candidates_;
    std::list<Wider> wider_;
  };

 private:
  /// Whitens a row's offset from one point, so a common shift costs no digits. Returns the blur.
  template <class Row>
  double whiten(const Row& row, detail::Nonzeros& offset, double* image) const {
    offset.assign_difference(row, points_[origin_]);
    const double blur = metric_.whiten(offset.row(), image);
    if (!std::all_of(image, image + metric_.rank(),
                     [](double value) { return std::isfinite(value); })) {
      throw std::range_error("a Mahalanobis distance is too large for float64; rescale the data");
    }
    return blur;
  }

  DenseRows<double> images() const { return {images_.data(), points_.size(), metric_.rank()}; }

  /// Takes the most central of a few points, as the blur grows with the distance from the origin.
  void choose_origin(const std::vector<PointId>& ids) {
    std::vector<double> blurs(std::min<std::size_t>(ids.size(), 7));
    const auto sample = [&](std::size_t i) { return ids[i * ids.size() / blurs.size()]; };
    detail::Nonzeros offset;
    Neighbor best{infinity, no_point};
    for (std::size_t i = 0; i < blurs.size(); ++i) {
      origin_ = sample(i);
      for (std::size_t j = 0; j < blurs.size(); ++j)
        blurs[j] = whiten(points_[sample(j)], offset, images_.data());
      best = std::min(best, Neighbor{detail::median(blurs), origin_});
    }
    origin_ = best.id;
  }

  /// Returns the points to index. Outliers stay apart, or their blur would widen every search.
  std::vector<PointId> whiten_points(const std::vector<PointId>& ids, const Execution& execution) {
    choose_origin(ids);
    std::vector<double> blurs(ids.size());
    parallel_blocks(
        execution, ids.size(), 16, [] { return detail::Nonzeros(); },
        [&](detail::Nonzeros& offset, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) {
            blurs[i] = whiten(points_[ids[i]], offset, &images_[ids[i] * metric_.rank()]);
          }
        });
    const double limit = 4096 * detail::median(blurs);
    std::vector<PointId> ordinary;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (blurs[i] > limit) {
        outliers_.emplace_back(ids[i], blurs[i]);
      } else {
        ordinary.push_back(ids[i]);
        blur_ = std::max(blur_, blurs[i]);
      }
    }
    return ordinary;
  }

  Mahalanobis metric_;
  Minkowski image_metric_;
  Points points_;
  PointId origin_ = 0;
  std::vector<double> images_;
  double blur_ = 0;                                   // the largest of any indexed point
  std::vector<std::pair<PointId, double>> outliers_;  // each with its blur
  Euclidean euclidean_;
};

}  // namespace dbl
