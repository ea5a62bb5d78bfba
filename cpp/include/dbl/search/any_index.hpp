// Exact search under a metric that is chosen at run time, with the searcher chosen for you.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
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
    if (algorithm == "auto" && metric_.prefers_tree) algorithm = "tree";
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
  bool allows_gaps() const { return metric_.allows_gaps; }

  /// As Index::search(). It also throws if a distance overflows.
  std::size_t search(const AnyPoints& queries, std::size_t k, double* distances,
                     std::int64_t* indices, const Execution& execution = {}) const {
    detail::require(k > 0 && k <= size_, "k must be between 1 and the number of points");
    const auto write = [=](std::size_t row, Span<const Neighbor> found) {
      write_neighbors(found, distances + row * k, indices + row * k);
    };
    return search_each(queries, ResultSet::nearest(k), write, execution);
  }

  /// As Index::search_within(). A sample of the queries shows early if the limit will be passed.
  NeighborLists search_within(const AnyPoints& queries, double radius,
                              const Execution& execution = {},
                              const ListOptions& options = {}) const {
    const ResultSet request = ResultSet::within(radius);
    const std::size_t count = size_of(queries);
    if (count > 4 * probes && count > options.limit / size_ &&
        typical_count(queries, request, execution) > options.limit / count) {
      throw TooManyNeighbors();
    }
    return detail::gather_lists(count, options, execution, [&](const TakeNeighbors& take) {
      return search_each(queries, request, take, execution);
    });
  }

  /// Chooses for good the searcher for single queries of up to k neighbours. For a graph, that
  /// takes up to 3 seconds. No other thread, and no cursor, may be using this copy of the index.
  void settle(std::size_t k) {
    if (plan_) searcher_ = std::exchange(plan_, nullptr)->choose_for_good(k);
  }

  /// As Index::Cursor, for sets of one query. It also checks that the metric can measure each.
  AnySearcher::Cursor cursor(std::size_t k) const {
    return [this, k, search = searcher_->cursor(k), buffer = MappedPoints()](
               const AnyPoints& query, double* distances, std::int64_t* indices) mutable {
      metric_.check(query);
      search(mapped(query, buffer), distances, indices);
      refuse_overflow(0, distances[k - 1]);
    };
  }

 private:
  static constexpr std::size_t probes = 32;

  std::size_t search_each(const AnyPoints& queries, const ResultSet& request,
                          const TakeNeighbors& take, const Execution& execution) const {
    const Execution allowed = metric_.is_callback ? execution.serial() : execution;
    MappedPoints buffer;
    const AnyPoints batch = mapped(queries, buffer);
    const SearcherPointer searcher = plan_ ? plan_->choose(batch, request, allowed) : searcher_;
    const auto checked = [&](std::size_t row, Span<const Neighbor> found) {
      if (!found.empty()) refuse_overflow(row, found.end()[-1].distance);
      take(row, found);
    };
    return searcher->search_each(batch, request, checked, allowed);
  }

  /// The mean number of neighbours in a sample. Its two largest count as none, so that a few
  /// queries in a crowd do not stand for all.
  std::size_t typical_count(const AnyPoints& queries, const ResultSet& request,
                            const Execution& execution) const {
    std::array<std::size_t, probes> counts{};
    const auto count = [&](std::size_t row, Span<const Neighbor> found) {
      counts.at(row) = found.size();
    };
    search_each(Sample(queries, probes).points(), request, count, execution);
    std::sort(counts.begin(), counts.end());
    return std::accumulate(counts.begin(), counts.end() - 2, std::size_t{0}) / probes;
  }

  AnyPoints mapped(const AnyPoints& points, MappedPoints& buffer) const {
    detail::require(columns_of(points, columns_) == columns_,
                    "a row has the wrong number of columns");
    return metric_.map ? metric_.map(points, buffer) : points;
  }

  /// Distances that overflow would all tie, and the lowest index would win.
  void refuse_overflow(std::size_t row, double furthest) const {
    if (furthest < infinity || metric_.can_be_infinite) return;
    throw std::invalid_argument(
        "the distance from row " + std::to_string(row) +
        " to one of its neighbours is too large for float64; rescale the data");
  }

  Searchers metric_;
  std::size_t size_;
  std::size_t columns_;
  std::shared_ptr<MappedPoints> mapped_points_ = std::make_shared<MappedPoints>();
  SearcherPointer searcher_;
  std::shared_ptr<Plan> plan_;
};

}  // namespace dbl
