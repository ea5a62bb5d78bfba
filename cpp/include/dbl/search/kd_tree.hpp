// Search among dense rows of few columns, in any Lp distance.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "dbl/metrics/minkowski.hpp"
#include "dbl/search/kd_tree_builder.hpp"
#include "dbl/search/results.hpp"
#include "dbl/search/sieve.hpp"
#include "dbl/search/sorted_queries.hpp"

namespace dbl {

/// The searcher that splits space along the columns. It holds a copy of the points.
///
/// Boxes and points are ruled out by sums of terms, with no root: those of the metric's own norm,
/// or else of the maximum norm, which no Lp distance is below. The rest are measured exactly.
template <class T>
class KdTree {
  using Layout = detail::KdLayout<T>;

 public:
  static constexpr std::size_t block_size = 64;

  KdTree(const Minkowski& metric, const DenseRows<T>& points, std::vector<PointId> ids,
         const Execution& execution)
      : metric_(metric), layout_(points, std::move(ids), execution) {}

  bool wants_sorted_queries() const {
    return layout_.size() * layout_.columns() * sizeof(T) > detail::cached_bytes;
  }

  /// One thread's depth-first search.
  class Worker {
   public:
    Worker(const KdTree& tree, std::size_t /*k*/)
        : metric_(&tree.metric_),
          layout_(&tree.layout_),
          query_(layout_->columns()),
          point_(layout_->columns()) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      evaluations_ = 0;
      for (ResultSet& result : results) {
        prepare(queries[first++]);
        simd::run<Descent>(metric_->level(), *this, result);
      }
      return evaluations_;
    }

    /// The position of the leaf that holds the query.
    template <class Row>
    std::uint32_t locate(const Row& query) {
      prepare(query);
      const typename Layout::Node* node = &layout_->node(0);
      while (node->size() > located_size)
        node = &layout_->node(node->child + (query_[node->column] >= node->value ? 1 : 0));
      return node->begin;
    }

   private:
    static constexpr std::size_t located_size = 256;

    /// A node that was passed by, with the term of the column that it lies beyond.
    struct Waiting {
      std::size_t node;
      double gap;
    };

    /// The kernel of one query.
    struct Descent {
      template <class Isa>
      DBL_KERNEL static void run(Worker& worker, ResultSet& result) {
        const double p = worker.metric_->p();
        if (p == 2 && worker.has_moderate_squares_)
          return worker.template descend<Isa, detail::NormTwo>(result, true);
        if (p == 1) return worker.template descend<Isa, detail::NormOne>(result, true);
        worker.template descend<Isa, detail::NormInfinity>(result, p == infinity);
      }
    };

    template <class U>
    void prepare(Span<const U> row) {
      for (std::size_t j = 0; j < row.size(); ++j) query_[j] = row[j];
    }

    void prepare(const SparseRow& row) { metric_->widen(row, query_.data()); }

    /// Whether the tree's size lets squares tell its points apart.
    bool has_moderate_squares() const {
      double widest = 0;
      for (std::size_t j = 0, columns = layout_->columns(); j < columns; ++j)
        widest = std::max(widest, double{layout_->box(0)[columns + j]} - layout_->box(0)[j]);
      return widest > 0x1p-400 && widest < 0x1p500;
    }

    template <class Isa, class Norm>
    DBL_KERNEL void descend(ResultSet& result, bool is_own_norm) {
      const Layout& layout = *layout_;
      const std::size_t k = result.k();
      const bool ranks = is_own_norm && k > 0 && k <= detail::Sieve::most_neighbors;
      sieve_.reset(std::is_same_v<Norm, detail::NormTwo> ? 0x1p-950 : 0);
      sieve_.lower(sum_at<Norm>(result.bound()));
      Waiting* const pending = pending_.data();
      const double* const query = query_.data();
      std::size_t due = k;  // the size at which the sieve is tightened next
      for (std::size_t at = 0, waiting = 0; at != none; at = next_in_reach<Norm>(waiting)) {
        const typename Layout::Node* node = &layout.node(at);
        while (node->child != 0) {
          const double offset = query[node->column] - node->value;
          const std::uint32_t side = offset >= 0 ? 1 : 0;
          pending[waiting++] = {node->child + 1 - side, Norm::add(0, offset)};
          node = &layout.node(node->child + side);
        }
        if (++visits_ % 1024 == 0) checkpoint();
        sift_leaf<Isa, Norm>(*node);
        if (ranks && sieve_.size() >= due) {
          sieve_.tighten<Isa>(k);
          due = sieve_.size() + 1 + k / 2;
        }
        if (!ranks || sieve_.is_full()) {
          measure(result);
          sieve_.lower(sum_at<Norm>(result.bound()));
        }
      }
      if (ranks && sieve_.size() > k) sieve_.tighten<Isa>(k);
      measure(result);
    }

    /// No point within this distance has a greater sum, despite rounding.
    template <class Norm>
    DBL_KERNEL double sum_at(double distance) const {
      return Norm::add(0, (distance + std::numeric_limits<double>::min()) * stretch_);
    }

    /// Takes waiting nodes until one has its box in reach.
    template <class Norm>
    DBL_KERNEL std::size_t next_in_reach(std::size_t& waiting) const {
      const std::size_t columns = query_.size();
      while (waiting > 0) {
        const auto [node, gap] = pending_[--waiting];
        if (gap > sieve_.limit()) continue;
        const T* const low = layout_->box(node);
        double sum = 0;
        for (std::size_t j = 0; j < columns; ++j) {
          const double nearest =
              std::min<double>(std::max<double>(query_[j], low[j]), low[columns + j]);
          sum = Norm::add(sum, query_[j] - nearest);
        }
        if (sum <= sieve_.limit()) return node;
      }
      return none;
    }

    template <class Isa, class Norm>
    DBL_KERNEL void sift_leaf(const typename Layout::Node& leaf) {
      using Doubles = simd::Vector<double, Isa>;
      constexpr std::size_t lanes = simd::lanes<double, Isa>;
      static_assert(Layout::leaf_size == detail::Sieve::batch_size);
      std::array<Doubles, Layout::leaf_size / lanes> sums;
      DBL_UNROLL
      for (Doubles& sum : sums) sum = Doubles{};
      for (std::size_t j = 0; j < query_.size(); ++j) {
        const T* const values = layout_->column(j) + leaf.begin;
        DBL_UNROLL
        for (std::size_t v = 0; v < sums.size(); ++v) {
          Doubles term;
          simd::load_wide(term, values + v * lanes);
          term -= query_[j];
          simd::add_term<Norm>(sums[v], term);
        }
      }
      sieve_.add<Isa>(sums, leaf.begin, leaf.size());
      evaluations_ += leaf.size();
    }

    __attribute__((noinline)) void measure(ResultSet& result) {
      const Span<const double> query(query_.data(), query_.size());
      const Span<const double> point(point_.data(), point_.size());
      detail::with_norm(metric_->p(), [&](const auto& norm) {
        for (const std::uint32_t position : sieve_.positions()) {
          double sum = 0;
          for (std::size_t j = 0; j < query.size(); ++j)
            sum = norm.add(sum, query[j] - (point_[j] = layout_->column(j)[position]));
          result.offer(detail::distance_from_sum(norm, sum, query, point), layout_->id(position));
        }
      });
      sieve_.clear();
    }

    static constexpr std::size_t none = SIZE_MAX;

    const Minkowski* metric_;
    const Layout* layout_;
    std::vector<double> query_;
    std::vector<double> point_;
    bool has_moderate_squares_ = has_moderate_squares();
    // An order below 1 magnifies the rounding of a distance.
    double stretch_ = 0x1p-20 + std::exp(8 * metric_->rounding() / std::min(metric_->p(), 1.0));
    detail::Sieve sieve_;
    std::vector<Waiting> pending_ = std::vector<Waiting>(layout_->depth());
    std::size_t evaluations_ = 0;
    std::size_t visits_ = 0;
  };

 private:
  Minkowski metric_;
  Layout layout_;
};

}  // namespace dbl
