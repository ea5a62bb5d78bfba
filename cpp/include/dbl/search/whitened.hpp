// The searcher for Mahalanobis distances: whiten once, and reuse a Euclidean searcher.
//
// Whitening rounds, which would break ties and blur close points. So the Euclidean neighbours are
// only candidates. They are measured directly, in order, until the next one is provably too far.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <vector>

#include "dbl/metrics/mahalanobis.hpp"
#include "dbl/metrics/minkowski.hpp"
#include "dbl/parallel.hpp"
#include "dbl/search/nearest.hpp"

namespace dbl {

/// Euclidean is a searcher for Minkowski over DenseRows<double>. Holds points x rank doubles.
template <class Euclidean, class Points>
class Whitened {
 public:
  static constexpr std::size_t block_size = Euclidean::block_size;

  Whitened(const Mahalanobis& metric, const Points& points, const std::vector<PointId>& ids,
           const Execution& execution)
      : metric_(metric),
        points_(points),
        origin_(ids[ids.size() / 2]),
        images_(points.size() * metric.rank()),
        blur_(whiten_points(ids, execution)),
        euclidean_(Minkowski(2, metric.rank()), {images_.data(), points.size(), metric.rank()}, ids,
                   execution) {}

  // A copy's searcher would borrow the original's images.
  Whitened(const Whitened&) = delete;
  Whitened& operator=(const Whitened&) = delete;
  ~Whitened() = default;

  class Worker {
   public:
    Worker(const Whitened& owner, std::size_t k)
        : owner_(&owner),
          spare_k_(k + 2 + k / 4),
          query_(owner.metric_),
          euclidean_(owner.euclidean_, spare_k_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<Nearest> results) {
      const std::size_t rank = owner_->metric_.rank();
      images_.resize(results.size() * rank);
      blurs_.resize(results.size());
      candidates_.resize(results.size(), Nearest(spare_k_));
      for (std::size_t i = 0; i < results.size(); ++i) {
        blurs_[i] = owner_->blur_ + owner_->whiten(queries[first + i], offset_, &images_[i * rank]);
        candidates_[i].clear();
      }
      const DenseRows<double> images{images_.data(), results.size(), rank};
      euclidean_.search(images, 0, candidates_);
      std::size_t evaluations = 0;
      for (std::size_t i = 0; i < results.size(); ++i) {
        query_.prepare(queries[first + i]);
        std::size_t measured = 0;
        bool settled = refine(candidates_[i], blurs_[i], measured, results[i]);
        while (!settled) {
          Nearest more(4 * measured);
          typename Euclidean::Worker(owner_->euclidean_, more.k()).search(images, i, {&more, 1});
          settled = refine(more, blurs_[i], measured, results[i]);
        }
        evaluations += measured;
      }
      return evaluations;
    }

   private:
    /// Measures the candidates from number `measured` on. Returns whether no further one matters.
    bool refine(Nearest& candidates, double blur, std::size_t& measured, Nearest& result) {
      const Span<const Neighbor> found = candidates.finish();
      for (; measured < found.size(); ++measured) {
        const double reach = std::hypot(result.bound(), blur) + std::numeric_limits<double>::min();
        if (found[measured].distance > reach) return true;
        if (measured % 16 == 0) checkpoint();
        const PointId id = found[measured].id;
        result.offer(query_.distance(owner_->points_[id], result.bound()), id);
      }
      return found.size() < candidates.k();
    }

    const Whitened* owner_;
    std::size_t spare_k_;
    Mahalanobis::Query query_;
    typename Euclidean::Worker euclidean_;
    detail::Nonzeros offset_;
    std::vector<double> images_;
    std::vector<double> blurs_;
    std::vector<Nearest> candidates_;
  };

 private:
  /// Relative to one of the points, so that an offset common to all of them costs no digits.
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

  double whiten_points(const std::vector<PointId>& ids, const Execution& execution) {
    std::vector<double> blurs(ids.size());
    parallel_blocks(
        execution, ids.size(), 16, [] { return detail::Nonzeros(); },
        [&](detail::Nonzeros& offset, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) {
            blurs[i] = whiten(points_[ids[i]], offset, &images_[ids[i] * metric_.rank()]);
          }
        });
    return *std::max_element(blurs.begin(), blurs.end());
  }

  Mahalanobis metric_;
  Points points_;
  PointId origin_;
  std::vector<double> images_;
  double blur_;  // the largest of any point
  Euclidean euclidean_;
};

}  // namespace dbl
