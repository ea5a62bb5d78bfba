// Finds repeated points, so that a searcher sees each only once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/points.hpp"
#include "dbl/simd/buffer.hpp"

namespace dbl::detail {

/// The bytes that make up a point. Points with equal bytes are equally far from every query.
using PointBytes = std::pair<std::string_view, std::string_view>;

template <class T>
std::string_view raw_bytes(const T* values, std::size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

template <class T>
PointBytes bytes_of(const DenseRows<T>& points, std::size_t i) {
  return {raw_bytes(points[i].data(), points.columns), {}};
}
inline PointBytes bytes_of(const SparseRows& points, std::size_t i) {
  const SparseRow row = points[i];
  return {raw_bytes(row.values, row.size()), raw_bytes(row.columns, row.size())};
}
inline PointBytes bytes_of(const BitRows& points, std::size_t i) {
  return bytes_of(points.words, i);
}
inline PointBytes bytes_of(const SeriesSet& points, std::size_t i) {
  return {raw_bytes(points[i].values, points[i].size() * points.steps.columns), {}};
}
inline PointBytes bytes_of(const Strings& points, std::size_t i) {
  return {raw_bytes(points[i].data(), points[i].size()), {}};
}
inline PointBytes bytes_of(const Span<const std::int64_t>& points, std::size_t i) {
  return {raw_bytes(&points[i], 1), {}};
}

template <class Points, class = void>
inline constexpr bool has_bytes = false;
template <class Points>
inline constexpr bool
    has_bytes<Points, std::void_t<decltype(bytes_of(std::declval<const Points&>(), 0))>> = true;

/// An ascending chain of each point's copies. Points of unknown types all count as distinct.
class Duplicates {
 public:
  template <class Points>
  Duplicates(const Points& points, const Execution& execution) : size_(points.size()) {
    if constexpr (has_bytes<Points>) link(points, execution);
  }

  bool any() const { return !next_.empty(); }

  /// The next copy of a point, or no_point. Needs any().
  PointId next(PointId id) const { return next_[id]; }

  /// The first copy of each point, ascending.
  std::vector<PointId> firsts() const {
    std::vector<PointId> ids(size_);
    std::iota(ids.begin(), ids.end(), PointId{0});
    for (const PointId copy : next_) {
      if (copy != no_point) ids[copy] = no_point;
    }
    ids.erase(std::remove(ids.begin(), ids.end(), no_point), ids.end());
    return ids;
  }

 private:
  template <class Points>
  void link(const Points& points, const Execution& execution) {
    simd::Buffer<std::size_t> hashes(size_);
    parallel_for(execution, size_, 1024, [&](std::size_t i) {
      const std::hash<std::string_view> hash;
      const PointBytes bytes = bytes_of(points, i);
      hashes[i] = hash(bytes.first) * 31 + hash(bytes.second);
    });
    std::size_t slots = 2;
    while (slots < 2 * size_) slots *= 2;
    simd::Buffer<PointId> latest_copy(slots, no_point);
    parallel_for(execution.serial(), size_, 4096, [&](std::size_t i) {
      __builtin_prefetch(&latest_copy[hashes[std::min(i + 16, size_ - 1)] & (slots - 1)]);
      std::size_t slot = hashes[i] & (slots - 1);
      for (; latest_copy[slot] != no_point; slot = (slot + 1) & (slots - 1)) {
        const PointId other = latest_copy[slot];
        if (hashes[other] != hashes[i] || bytes_of(points, other) != bytes_of(points, i)) continue;
        next_.resize(size_, no_point);
        next_[other] = static_cast<PointId>(i);
        break;
      }
      latest_copy[slot] = static_cast<PointId>(i);
    });
  }

  std::size_t size_;
  std::vector<PointId> next_;
};

}  // namespace dbl::detail
