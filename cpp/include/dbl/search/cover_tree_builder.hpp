// Builds a cover tree (Beygelzimer, Kakade and Langford 2006), and defines its layout.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "dbl/metrics/contract.hpp"
#include "dbl/parallel.hpp"

namespace dbl::detail {

/// A ball of points in a cover tree. Its `parent_distance` is between the two centres.
struct CoverNode {
  std::uint32_t center = 0;  // a position in the layout's ids
  /// The range of nodes that are its children or, in a leaf, of ids that are its other points.
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  bool is_leaf = true;
  double radius = 0;
  double parent_distance = 0;
};

/// A cover tree as flat arrays. It keeps these invariants:
///   nesting      a node's first child has the node's own centre;
///   covering     every point under a node is within its measured `radius` of its centre;
///   separation   siblings' centres are more than radius / base apart;
///   shrinking    a child's radius is at most radius / base, unless the node has max_children;
///   nearness     every point is under the sibling whose centre is nearest to it.
struct CoverLayout {
  static constexpr double base = 2;
  static constexpr std::size_t max_children = 16;
  static constexpr std::size_t leaf_size = 32;

  std::vector<CoverNode> nodes;  // the root first
  std::vector<PointId> ids;
  std::vector<double> center_distances;  // from each of the ids to the centre of its leaf
};

/// Lower bounds from the triangle inequality that stay valid under a metric's rounding.
class Triangle {
 public:
  explicit Triangle(double rounding) : shrink_(1 - 8 * rounding) {}

  /// Capping keeps a metric a metric, and keeps infinity - infinity out of the bounds.
  static double capped(double distance) { return std::min(distance, largest_finite); }

  /// At most d(a, c), where d(a, b) = far and d(b, c) <= near.
  double beyond(double far, double near) const { return far * shrink_ - near - underflow; }

  /// At most d(a, c), given d(a, b) and d(b, c).
  double apart(double first, double second) const {
    return beyond(std::max(first, second), std::min(first, second));
  }

  /// Any `far` above this has beyond(far, near) > bound.
  double reach(double near, double bound) const {
    return (bound + near + underflow) / (shrink_ * shrink_);
  }

 private:
  static constexpr double underflow = std::numeric_limits<double>::min();
  double shrink_;
};

/// The builder of a CoverLayout, which works top-down, a level at a time.
/// Data of high intrinsic dimension would give a node as many children as points, and the build
/// quadratic time. Hence the cap on children, and a leaf where splitting keeps failing to help.
template <class Metric, class Points>
class CoverTreeBuilder {
 public:
  CoverTreeBuilder(const Metric& metric, const Points& points, std::vector<PointId> ids)
      : metric_(metric), points_(points), triangle_(metric.rounding()) {
    layout_.ids = std::move(ids);
    layout_.center_distances.assign(layout_.ids.size(), infinity);
    owners_.assign(layout_.ids.size(), 0);
  }

  CoverLayout build(const Execution& execution) && {
    std::vector<Task> level = plant_root(execution);
    while (!level.empty()) level = adopt(level, split_all(level, execution));
    return std::move(layout_);
  }

 private:
  using Query = typename Metric::Query;
  static constexpr std::size_t max_stalls = 8;
  static constexpr std::size_t batch_size = 256;

  /// A leaf to split. `stalls` counts the splits above it that barely shrank their node.
  struct Task {
    std::size_t node;
    std::size_t stalls;
  };

  /// One thread's query and buffers for splitting a node.
  struct Scratch {
    explicit Scratch(const Metric& metric) : query(metric) {}

    Query query;
    std::vector<std::uint32_t> uncovered;
    std::vector<PointId> ids;
    std::vector<double> distances;
  };

  /// A new centre that competes for its node's points, with its distance from each earlier one.
  struct Rival {
    PointId center;
    std::uint8_t child;
    std::array<double, CoverLayout::max_children> gaps;
  };

  std::vector<Task> plant_root(const Execution& execution) {
    std::vector<PointId>& ids = layout_.ids;
    std::swap(ids[0], ids[ids.size() / 2]);
    CoverNode root{0, 1, static_cast<std::uint32_t>(ids.size() - 1)};
    contest_in_parallel(Rival{ids[0], 0, {}}, 1, ids.size(), execution);
    for (std::size_t i = 1; i < ids.size(); ++i) {
      root.radius = std::max(root.radius, layout_.center_distances[i]);
    }
    layout_.nodes.push_back(root);
    return needs_split(root, 0) ? std::vector<Task>{{0, 0}} : std::vector<Task>();
  }

  static bool needs_split(const CoverNode& node, std::size_t stalls) {
    return node.count > CoverLayout::leaf_size && node.radius > 0 && stalls < max_stalls;
  }

  /// All threads work on each large node together, and then each takes whole small nodes.
  std::vector<std::vector<CoverNode>> split_all(const std::vector<Task>& level,
                                                const Execution& execution) {
    std::size_t total = 0;
    for (const Task& task : level) total += layout_.nodes[task.node].count;
    const std::size_t large = std::max(8 * batch_size, total / (2 * execution.thread_count()));
    std::vector<std::vector<CoverNode>> children(level.size());
    const auto split_some = [&](bool large_ones, const Execution& outer, const Execution& inner) {
      parallel_blocks(
          outer, level.size(), 1 + level.size() / 256, [&] { return Scratch(metric_); },
          [&](Scratch& scratch, std::size_t begin, std::size_t end) {
            for (std::size_t i = begin; i < end; ++i) {
              const CoverNode& node = layout_.nodes[level[i].node];
              if ((node.count > large) == large_ones) children[i] = split(node, scratch, inner);
            }
          });
    };
    split_some(true, execution.serial(), execution);
    split_some(false, execution, Execution{1, {}});
    return children;
  }

  std::vector<Task> adopt(const std::vector<Task>& level,
                          const std::vector<std::vector<CoverNode>>& children) {
    std::vector<Task> next;
    for (std::size_t i = 0; i < level.size(); ++i) {
      const CoverNode parent = layout_.nodes[level[i].node];
      CoverNode& inner = layout_.nodes[level[i].node];
      inner.is_leaf = false;
      inner.first = static_cast<std::uint32_t>(layout_.nodes.size());
      inner.count = static_cast<std::uint32_t>(children[i].size());
      for (const CoverNode& child : children[i]) {
        const bool stalled =
            child.count > parent.count / 4 * 3 && child.radius > parent.radius / CoverLayout::base;
        const Task task{layout_.nodes.size(), level[i].stalls + static_cast<std::size_t>(stalled)};
        if (needs_split(child, task.stalls)) next.push_back(task);
        layout_.nodes.push_back(child);
      }
    }
    return next;
  }

  /// Draws centres from the uncovered points. A random one is more central than the furthest.
  std::vector<CoverNode> split(const CoverNode& node, Scratch& scratch,
                               const Execution& execution) {
    std::vector<CoverNode> children{CoverNode{node.center}};
    std::size_t begin = node.first;
    const std::size_t end = begin + node.count;
    std::fill(&owners_[begin], &owners_[begin] + node.count, 0);
    while (children.size() < CoverLayout::max_children) {
      const std::size_t drawn =
          draw_uncovered(begin, end, node.radius / CoverLayout::base, scratch);
      if (drawn == end) break;
      std::swap(layout_.ids[begin], layout_.ids[drawn]);
      std::swap(layout_.center_distances[begin], layout_.center_distances[drawn]);
      std::swap(owners_[begin], owners_[drawn]);
      const Rival rival = introduce(layout_.ids[begin], children, scratch.query);
      children.push_back(
          CoverNode{static_cast<std::uint32_t>(begin++), 0, 0, true, 0, rival.gaps[0]});
      contest(rival, begin, end, scratch, execution);
    }
    group_by_owner(begin, end, children, scratch);
    return children;
  }

  std::size_t draw_uncovered(std::size_t begin, std::size_t end, double cover,
                             Scratch& scratch) const {
    scratch.uncovered.resize(end - begin + 1);
    std::size_t count = 0;
    for (std::size_t i = begin; i < end; ++i) {
      scratch.uncovered[count] = static_cast<std::uint32_t>(i);
      count += static_cast<std::size_t>(layout_.center_distances[i] > cover);
    }
    // Seeded by the position, so that the tree is the same on any number of threads.
    const std::uint64_t noise = ((begin + end * 31) * 0x9E3779B97F4A7C15ULL) >> 32;
    return count == 0 ? end : scratch.uncovered[noise % count];
  }

  /// Measures a new centre against the earlier ones, and leaves the query prepared for it.
  Rival introduce(PointId center, const std::vector<CoverNode>& children, Query& query) const {
    Rival rival{center, static_cast<std::uint8_t>(children.size()), {}};
    std::array<PointId, CoverLayout::max_children> centers{};
    for (std::size_t i = 0; i < children.size(); ++i) centers[i] = layout_.ids[children[i].center];
    query.prepare(points_[center]);
    measure(query, points_, {centers.data(), children.size()}, infinity, rival.gaps.data());
    for (double& gap : rival.gaps) gap = Triangle::capped(gap);
    return rival;
  }

  /// Hands the rival every point that is nearer to it than to its present centre.
  void contest(const Rival& rival, std::size_t begin, std::size_t end, Scratch& scratch,
               const Execution& execution) {
    if (execution.thread_count() > 1) return contest_in_parallel(rival, begin, end, execution);
    for (std::size_t first = begin; first < end; first += batch_size) {
      if (first > begin) checkpoint();
      contest_batch(rival, first, std::min(end, first + batch_size), scratch.query);
    }
  }

  void contest_in_parallel(const Rival& rival, std::size_t begin, std::size_t end,
                           const Execution& execution) {
    const auto prepared = [&] {
      Query query(metric_);
      query.prepare(points_[rival.center]);
      return query;
    };
    parallel_blocks(execution, end - begin, batch_size, prepared,
                    [&](Query& query, std::size_t first, std::size_t last) {
                      contest_batch(rival, begin + first, begin + last, query);
                    });
  }

  void contest_batch(const Rival& rival, std::size_t begin, std::size_t end, Query& query) {
    std::array<std::uint32_t, batch_size> places;
    std::array<PointId, batch_size> ids;
    std::array<double, batch_size> distances;
    std::size_t count = 0;
    double bound = 0;
    for (std::size_t i = begin; i < end; ++i) {
      const double present = layout_.center_distances[i];
      places[count] = static_cast<std::uint32_t>(i);
      ids[count] = layout_.ids[i];
      count +=
          static_cast<std::size_t>(triangle_.beyond(rival.gaps[owners_[i]], present) < present);
      bound = std::max(bound, present);
    }
    measure(query, points_, {ids.data(), count}, bound, distances.data());
    for (std::size_t i = 0; i < count; ++i) {
      const double distance = Triangle::capped(distances[i]);
      double& present = layout_.center_distances[places[i]];
      owners_[places[i]] = distance < present ? rival.child : owners_[places[i]];
      present = std::min(present, distance);
    }
  }

  void group_by_owner(std::size_t begin, std::size_t end, std::vector<CoverNode>& children,
                      Scratch& scratch) {
    for (std::size_t i = begin; i < end; ++i) {
      CoverNode& child = children[owners_[i]];
      ++child.count;
      child.radius = std::max(child.radius, layout_.center_distances[i]);
    }
    std::array<std::size_t, CoverLayout::max_children> next{};
    for (std::size_t i = 0, first = begin; i < children.size(); first += children[i++].count) {
      next[i] = first;
      children[i].first = static_cast<std::uint32_t>(first);
    }
    scratch.ids.assign(layout_.ids.data() + begin, layout_.ids.data() + end);
    scratch.distances.assign(layout_.center_distances.data() + begin,
                             layout_.center_distances.data() + end);
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t place = next[owners_[i]]++;
      layout_.ids[place] = scratch.ids[i - begin];
      layout_.center_distances[place] = scratch.distances[i - begin];
    }
  }

  const Metric& metric_;
  const Points& points_;
  Triangle triangle_;
  CoverLayout layout_;
  std::vector<std::uint8_t> owners_;  // the child that holds each id, while its node is split
};

}  // namespace dbl::detail
