// The nodes of a k-d tree, and its points in the order of the leaves.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/parallel.hpp"
#include "dbl/simd/buffer.hpp"

namespace dbl::detail {

/// Points by column, split near the medians of small samples. That takes one pass for each level,
/// where exact medians would take several.
template <class T>
class KdLayout {
 public:
  static constexpr std::size_t leaf_size = 32;

  /// The points from `begin` up to `end`. In `column`, those of the node `child` are at most
  /// `value`, and those of the next node at least that. A leaf's child is 0.
  struct Node {
    std::uint32_t begin;
    std::uint32_t end;
    std::uint32_t child = 0;
    std::uint32_t column = 0;
    double value = 0;

    std::size_t size() const { return end - begin; }
  };

  KdLayout(const DenseRows<T>& points, std::vector<PointId> ids, const Execution& execution)
      : columns_(points.columns),
        stride_(round_up(ids.size(), leaf_size) + leaf_size + 16),
        ids_(std::move(ids)),
        values_(stride_ * columns_),
        nodes_{{0, static_cast<std::uint32_t>(ids_.size())}} {
    parallel_for(execution, stride_, 4096, [&](std::size_t i) {
      const T* const row = points[ids_[std::min(i, ids_.size() - 1)]].data();
      for (std::size_t j = 0; j < columns_; ++j) values_[j * stride_ + i] = row[j];
    });
    grow_subtrees(split_large_nodes(execution), execution);
    fit_boxes(execution);
  }

  std::size_t size() const { return ids_.size(); }
  std::size_t columns() const { return columns_; }
  /// The most splits between the root and a leaf.
  std::size_t depth() const { return depth_; }
  const Node& node(std::size_t i) const { return nodes_[i]; }
  PointId id(std::size_t position) const { return ids_[position]; }
  /// A whole leaf_size of values may be read from any position.
  const T* column(std::size_t j) const { return &values_[j * stride_]; }
  /// A node's least coordinates, and then its greatest.
  const T* box(std::size_t node) const { return &boxes_[2 * node * columns_]; }

 private:
  static constexpr std::size_t subtree_size = 8192;  // one thread builds this in its cache

  static void add_children(std::vector<Node>& nodes, std::size_t parent, std::uint32_t cut) {
    nodes[parent].child = static_cast<std::uint32_t>(nodes.size());
    nodes.push_back({nodes[parent].begin, cut});
    nodes.push_back({cut, nodes[parent].end});
  }

  /// Goes a level at a time. Returns the nodes that are left to split.
  std::vector<std::size_t> split_large_nodes(const Execution& execution) {
    std::vector<std::size_t> small;
    for (std::size_t first = 0; first < nodes_.size();) {
      std::vector<std::size_t> large;
      for (; first < nodes_.size(); ++first)
        (nodes_[first].size() > subtree_size ? large : small).push_back(first);
      std::vector<std::uint32_t> cuts(large.size());
      parallel_for(execution, large.size(), 1,
                   [&](std::size_t i) { cuts[i] = split(nodes_[large[i]]); });
      for (std::size_t i = 0; i < large.size(); ++i) add_children(nodes_, large[i], cuts[i]);
    }
    return small;
  }

  void grow_subtrees(const std::vector<std::size_t>& roots, const Execution& execution) {
    std::vector<std::vector<Node>> subtrees(roots.size());
    parallel_for(execution, roots.size(), 1, [&](std::size_t i) {
      std::vector<Node>& nodes = subtrees[i] = {nodes_[roots[i]]};
      for (std::size_t at = 0; at < nodes.size(); ++at) {
        if (nodes[at].size() > leaf_size) add_children(nodes, at, split(nodes[at]));
      }
    });
    for (std::size_t i = 0; i < roots.size(); ++i) {
      const auto shift = static_cast<std::uint32_t>(nodes_.size() - 1);
      for (Node& node : subtrees[i]) node.child += node.child > 0 ? shift : 0;
      nodes_[roots[i]] = subtrees[i][0];
      nodes_.insert(nodes_.end(), subtrees[i].begin() + 1, subtrees[i].end());
    }
  }

  /// Chooses the node's column, and returns where its second child begins.
  std::uint32_t split(Node& node) {
    const T pivot = node.size() > 512 ? choose_pivot<31>(node) : choose_pivot<9>(node);
    const T* const keys = column(node.column);
    const std::size_t cut =
        partition(node.begin, node.end, [=](auto i) { return keys[i] < pivot; });
    if (cut - node.begin >= node.size() / 4) return static_cast<std::uint32_t>(cut);
    // Points that equal the pivot may go to either side, and stay together unless they are most.
    const std::size_t last = partition(cut, node.end, [=](auto i) { return keys[i] <= pivot; });
    const bool is_balanced = node.end - last >= node.size() / 4;
    return static_cast<std::uint32_t>(is_balanced ? last : node.begin + node.size() / 2);
  }

  /// Sets the column in which a sample is widest, and returns its median there.
  template <std::size_t Count>
  T choose_pivot(Node& node) const {
    std::array<std::size_t, Count> places;
    const std::size_t step = node.size() / Count;
    for (std::size_t i = 0; i < Count; ++i) {
      // An irregular offset, so that no periodic order of the points can bias the sample.
      const std::uint64_t noise = (node.begin + i) * 0x9E3779B97F4A7C15 >> 32;
      places[i] = node.begin + i * step + (noise * step >> 32);
    }
    T widest = -1;
    for (std::uint32_t j = 0; j < columns_; ++j) {
      T least = column(j)[places[0]];
      T greatest = least;
      for (const std::size_t place : places) {
        least = std::min(least, column(j)[place]);
        greatest = std::max(greatest, column(j)[place]);
      }
      node.column = greatest - least > widest ? j : node.column;
      widest = std::max(widest, greatest - least);
    }
    // The median is the greatest value with at most half of the others below it.
    std::array<T, Count> sample;
    for (std::size_t i = 0; i < Count; ++i) sample[i] = column(node.column)[places[i]];
    T median = *std::min_element(sample.begin(), sample.end());
    for (const T value : sample) {
      std::size_t below = 0;
      for (const T other : sample) below += static_cast<std::size_t>(other < value);
      median = std::max(median, below <= Count / 2 ? value : median);
    }
    return median;
  }

  /// Moves the points for which is_first(position) holds to the front, and returns their end. It
  /// lists the misplaced points of each side a block at a time, which takes no branches.
  template <class IsFirst>
  std::size_t partition(std::size_t begin, std::size_t end, const IsFirst& is_first) {
    std::size_t cut = begin;
    for (std::size_t i = begin; i < end; ++i) cut += static_cast<std::size_t>(is_first(i));
    /// The misplaced points of one side that have been found and not yet moved.
    struct Side {
      std::size_t next, end, taken = 0, found = 0;
      std::array<std::uint32_t, 256> places;
    };
    Side left;
    Side right;
    left.next = begin;
    left.end = right.next = cut;
    right.end = end;
    const auto refill = [&](Side& side, bool is_misplaced) {
      while (side.taken == side.found && side.next < side.end) {
        const std::size_t stop = std::min(side.next + side.places.size(), side.end);
        std::size_t found = 0;
        for (std::size_t i = side.next; i < stop; ++i) {
          side.places[found] = static_cast<std::uint32_t>(i);
          found += static_cast<std::size_t>(is_first(i) == is_misplaced);
        }
        side.next = stop;
        side.taken = 0;
        side.found = found;
      }
      return side.found - side.taken;
    };
    Pacer pacer;
    while (const std::size_t count = std::min(refill(left, false), refill(right, true))) {
      const auto exchange = [&](auto* values) {
        for (std::size_t i = 0; i < count; ++i)
          std::swap(values[left.places[left.taken + i]], values[right.places[right.taken + i]]);
      };
      exchange(ids_.data());
      for (std::size_t j = 0; j < columns_; ++j) exchange(&values_[j * stride_]);
      left.taken += count;
      right.taken += count;
      pacer.advance(count);
    }
    return cut;
  }

  /// The leaves first. A child comes after its parent, so the others follow backwards. A node's
  /// value is midway between its children, so that a query descends into the nearer one.
  void fit_boxes(const Execution& execution) {
    boxes_.resize(2 * nodes_.size() * columns_);
    parallel_for(execution, nodes_.size(), 1024, [&](std::size_t i) {
      const Node& node = nodes_[i];
      for (std::size_t j = 0; j < columns_ && node.child == 0; ++j) {
        T least = column(j)[node.begin];
        T greatest = least;
        for (const T value : Span(column(j) + node.begin, node.size())) {
          least = std::min(least, value);
          greatest = std::max(greatest, value);
        }
        boxes_[2 * i * columns_ + j] = least;
        boxes_[(2 * i + 1) * columns_ + j] = greatest;
      }
    });
    std::vector<std::uint32_t> heights(nodes_.size());
    for (std::size_t i = nodes_.size(); i-- > 0;) {
      if (nodes_[i].child == 0) continue;
      depth_ = heights[i] = 1 + std::max(heights[nodes_[i].child], heights[nodes_[i].child + 1]);
      const T* const first = box(nodes_[i].child);
      const T* const second = box(nodes_[i].child + 1);
      const double below = first[columns_ + nodes_[i].column];
      const double above = second[nodes_[i].column];
      nodes_[i].value = std::clamp(below / 2 + above / 2, below, above);
      for (std::size_t j = 0; j < 2 * columns_; ++j) {
        boxes_[2 * i * columns_ + j] =
            j < columns_ ? std::min(first[j], second[j]) : std::max(first[j], second[j]);
      }
    }
  }

  std::size_t columns_;
  std::size_t stride_;
  std::size_t depth_ = 0;
  std::vector<PointId> ids_;
  simd::Buffer<T> values_;
  std::vector<Node> nodes_;
  simd::Buffer<T> boxes_;
};

}  // namespace dbl::detail
