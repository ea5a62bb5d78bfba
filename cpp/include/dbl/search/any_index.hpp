// Exact search under a metric that is chosen at run time, with the searcher chosen for you.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "dbl/metrics/table.hpp"

namespace dbl {

/// An index under any metric of the table. As Index does, it borrows its points, trusts their
/// values, and may be searched by many threads at once. Copies share all that was built.
class AnyIndex {
 public:
  /// `columns` is the width of the queries, or 0 if they are not rows. The algorithm is "auto",
  /// "brute", "cover_tree", or "tree" for whichever tree "auto" would try.
  AnyIndex(const Record& metric, const AnyPoints& points, std::size_t columns,
           std::string_view algorithm = "auto", const Execution& execution = {})
      : AnyIndex(searchers_for(metric, points, columns), points, columns, algorithm, execution) {}

  AnyIndex(Searchers searchers, const AnyPoints& points, std::size_t columns,
           std::string_view algorithm, const Execution& execution)
      : metric_(std::move(searchers)), size_(size_of(points)), columns_(columns) {
    detail::require(metric_.columns == 0 || metric_.columns == columns,
                    "the metric does not fit the columns");
    BuildSearcher build;
    if (algorithm == "auto" || algorithm == "brute") build = metric_.scan;
    if (algorithm == "cover_tree") build = metric_.cover_tree;
    if (algorithm == "tree") build = metric_.tree;
    detail::require(build != nullptr, "the metric does not offer this algorithm");
    const AnyPoints indexed = mapped(points, *mapped_points_);
    searcher_ = build(indexed, metric_.is_callback ? execution.serial() : execution);
    if (algorithm == "auto" && metric_.plan) {
      plan_ = metric_.plan(searcher_);
    } else if (algorithm == "auto" && metric_.tree) {
      plan_ = std::make_shared<TreePlan>(searcher_, metric_.tree, indexed,
                                         metric_.is_callback ? 1 : 48);
    }
  }

  std::size_t size() const { return size_; }
  std::size_t columns() const { return columns_; }

  /// As Index::search(). It also throws if a distance overflows.
  std::size_t search(const AnyPoints& queries, std::size_t k, double* distances,
                     std::int64_t* indices, const Execution& execution = {}) const {
    detail::require(k > 0 && k <= size_, "k must be between 1 and the number of points");
    const Execution allowed = metric_.is_callback ? execution.serial() : execution;
    SparseMatrix buffer;
    const AnyPoints batch = mapped(queries, buffer);
    const SearcherPointer searcher = plan_ ? plan_->choose(batch, k, allowed) : searcher_;
    const std::size_t evaluations = searcher->search(batch, k, distances, indices, allowed);
    refuse_overflow({distances, size_of(queries), k});
    return evaluations;
  }

  /// Chooses for good the searcher for single queries of up to k neighbours. For a graph, that
  /// takes up to 3 seconds. No other thread, and no cursor, may be using this copy of the index.
  void settle(std::size_t k) {
    if (plan_) searcher_ = std::exchange(plan_, nullptr)->choose_for_good(k);
  }

  /// As Index::Cursor, for sets of one query. It also checks that the metric can measure each.
  AnySearcher::Cursor cursor(std::size_t k) const {
    return [this, k, search = searcher_->cursor(k), buffer = SparseMatrix()](
               const AnyPoints& query, double* distances, std::int64_t* indices) mutable {
      metric_.check(query);
      search(mapped(query, buffer), distances, indices);
      refuse_overflow({distances, 1, k});
    };
  }

 private:
  AnyPoints mapped(const AnyPoints& points, SparseMatrix& buffer) const {
    detail::require(columns_of(points, columns_) == columns_,
                    "a row has the wrong number of columns");
    return metric_.map ? metric_.map(points, buffer) : points;
  }

  /// Distances that overflow would all tie, and the lowest index would win.
  void refuse_overflow(const DenseRows<double>& distances) const {
    for (std::size_t row = 0; row < distances.size() && !metric_.can_be_infinite; ++row) {
      if (distances[row].end()[-1] < infinity) continue;
      throw std::invalid_argument(
          "the distance from row " + std::to_string(row) +
          " to one of its neighbours is too large for float64; rescale the data");
    }
  }

  Searchers metric_;
  std::size_t size_;
  std::size_t columns_;
  std::shared_ptr<SparseMatrix> mapped_points_ = std::make_shared<SparseMatrix>();
  SearcherPointer searcher_;
  std::shared_ptr<Plan> plan_;
};

}  // namespace dbl
