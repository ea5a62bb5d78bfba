// The result set of one query, which applies the tie rule and supplies the bound for pruning.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "dbl/points.hpp"

namespace dbl {

/// A point, with its distance from a query.
struct Neighbor {
  double distance;
  PointId id;

  /// Nearer first; among equals, the lower id.
  bool operator<(const Neighbor& other) const {
    return distance < other.distance || (distance == other.distance && id < other.id);
  }
};

/// The neighbours that one query has kept so far: the k least, or all within a radius. Infinite
/// distances are never kept.
class ResultSet {
 public:
  static ResultSet nearest(std::size_t k) {
    detail::require(k > 0, "k must be positive");
    return {k, infinity};
  }

  static ResultSet within(double radius) {
    detail::require(radius >= 0, "the radius must be zero or more");
    return {0, radius};
  }

  /// Zero in a search by radius, where no number of neighbours lowers the bound.
  std::size_t k() const { return k_; }
  bool has_fixed_bound() const { return k_ == 0; }
  std::size_t size() const { return kept_.size(); }

  /// The size that infinitely far points fill the result up to, in an index of this many points.
  std::size_t least_size(std::size_t points) const {
    return has_fixed_bound() && radius_ == infinity ? points : std::min(k_, points);
  }

  /// A point further than this cannot enter. One exactly this far still can, by its id.
  double bound() const { return worst_.distance; }

  void clear() {
    kept_.clear();
    kept_.reserve(k_);
    worst_ = first_excluded();
  }

  bool admits(double distance, PointId id) const { return Neighbor{distance, id} < worst_; }

  /// Returns whether the point entered. Offer each point at most once.
  bool offer(double distance, PointId id) {
    if (!admits(distance, id)) return false;
    const Neighbor neighbor{distance, id};
    if (has_fixed_bound()) {
      kept_.push_back(neighbor);
    } else if (k_ <= longest_sorted) {
      insert_sorted(neighbor);
    } else {
      insert_in_heap(neighbor);
    }
    return true;
  }

  /// The neighbours in ascending order. Call clear() before the next offer.
  Span<const Neighbor> finish() {
    const bool is_sorted =
        has_fixed_bound() ? std::is_sorted(kept_.begin(), kept_.end()) : k_ <= longest_sorted;
    if (!is_sorted) std::sort(kept_.begin(), kept_.end());
    return kept_;
  }

 private:
  // Up to this k, shifting a sorted array beats a heap and its final sort.
  static constexpr std::size_t longest_sorted = 128;

  ResultSet(std::size_t k, double radius) : k_(k), radius_(radius) {}

  Neighbor first_excluded() const { return {std::min(radius_, largest_finite), no_point}; }

  void insert_sorted(const Neighbor& neighbor) {
    if (kept_.size() < k_) kept_.push_back(neighbor);
    std::size_t place = kept_.size() - 1;
    for (; place > 0 && neighbor < kept_[place - 1]; --place) kept_[place] = kept_[place - 1];
    kept_[place] = neighbor;
    if (kept_.size() == k_) worst_ = kept_.back();
  }

  void insert_in_heap(const Neighbor& neighbor) {
    if (kept_.size() == k_) {
      std::pop_heap(kept_.begin(), kept_.end());
      kept_.pop_back();
    }
    kept_.push_back(neighbor);
    std::push_heap(kept_.begin(), kept_.end());
    if (kept_.size() == k_) worst_ = kept_.front();
  }

  std::size_t k_;
  double radius_;
  std::vector<Neighbor> kept_;
  Neighbor worst_ = first_excluded();
};

/// Receives a query's row number and its neighbours, ascending. Any thread may call it.
using TakeNeighbors = std::function<void(std::size_t, Span<const Neighbor>)>;

/// Writes neighbours into two arrays.
inline void write_neighbors(Span<const Neighbor> found, double* distances, std::int64_t* indices) {
  for (std::size_t i = 0; i < found.size(); ++i) {
    distances[i] = found[i].distance;
    indices[i] = found[i].id;
  }
}

}  // namespace dbl
