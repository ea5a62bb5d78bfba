// The result sets of one query, which apply the tie rule and supply the bound for pruning.
#pragma once

#include <algorithm>
#include <cstddef>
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

/// The k least neighbours offered so far. Infinite distances are never kept.
class Nearest {
 public:
  static constexpr bool has_fixed_bound = false;

  explicit Nearest(std::size_t k) : k_(k) {}

  std::size_t k() const { return k_; }

  /// A point further than this cannot enter. One exactly this far still can, by its id.
  double bound() const { return worst_.distance; }

  void clear() {
    kept_.clear();
    kept_.reserve(k_);
    worst_ = {largest_finite, no_point};
  }

  bool admits(double distance, PointId id) const { return Neighbor{distance, id} < worst_; }

  /// Returns whether the point entered. Offer each point at most once.
  bool offer(double distance, PointId id) {
    if (!admits(distance, id)) return false;
    const Neighbor neighbor{distance, id};
    if (k_ <= longest_sorted) {
      insert_sorted(neighbor);
    } else {
      insert_in_heap(neighbor);
    }
    return true;
  }

  /// The neighbours in ascending order. Call clear() before the next offer.
  Span<const Neighbor> finish() {
    if (k_ > longest_sorted) std::sort(kept_.begin(), kept_.end());
    return kept_;
  }

 private:
  // Up to this k, shifting a sorted array beats a heap and its final sort.
  static constexpr std::size_t longest_sorted = 128;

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
  std::vector<Neighbor> kept_;
  Neighbor worst_{largest_finite, no_point};
};

/// Every neighbour offered so far whose distance is finite and at most a radius.
class Within {
 public:
  static constexpr bool has_fixed_bound = true;

  explicit Within(double radius) : bound_(std::min(radius, largest_finite)) {}

  /// Zero, because no number of neighbours lowers the bound.
  static std::size_t k() { return 0; }
  double bound() const { return bound_; }
  std::size_t size() const { return kept_.size(); }
  void clear() { kept_.clear(); }
  bool admits(double distance, PointId /*id*/) const { return distance <= bound_; }

  bool offer(double distance, PointId id) {
    if (!admits(distance, id)) return false;
    kept_.push_back({distance, id});
    return true;
  }

  Span<const Neighbor> finish() {
    if (!std::is_sorted(kept_.begin(), kept_.end())) std::sort(kept_.begin(), kept_.end());
    return kept_;
  }

 private:
  double bound_;
  std::vector<Neighbor> kept_;
};

/// Whether a searcher can fill a Within. One that cannot sets this to false for itself.
template <class Searcher>
inline constexpr bool can_search_within = true;

}  // namespace dbl
