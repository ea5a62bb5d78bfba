// What a line of the metric table gives to AnyIndex, and the means to write one.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "dbl/record.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/index.hpp"
#include "dbl/search/planner.hpp"

namespace dbl {

/// Room for points that a metric maps before it searches. Strings use the offsets of `rows`.
struct MappedPoints {
  SparseMatrix rows;
  std::vector<std::uint32_t> symbols;
};

/// The ways to search under one metric, and its traits. Only `scan` is always there.
struct Searchers {
  BuildSearcher scan;
  BuildSearcher cover_tree;
  /// The tree that "auto" tries.
  BuildSearcher tree;
  /// Whether that tree is so nearly always faster that "auto" builds nothing else.
  bool prefers_tree = false;
  /// Makes a plan for "auto" that is not about a tree, from the scan.
  std::function<std::shared_ptr<Plan>(SearcherPointer)> plan;
  /// Maps points and queries into the space that is searched. It returns a view of the buffer.
  std::function<AnyPoints(const AnyPoints&, MappedPoints&)> map;
  /// Throws if finite, well-formed points or queries are outside the metric's domain.
  std::function<void(const AnyPoints&)> check = [](const AnyPoints& /*points*/) {};
  /// The number of columns that the parameters are for, or 0 for any.
  std::size_t columns = 0;
  bool can_be_infinite = false;
  /// Whether dense rows may hold NaN.
  bool allows_gaps = false;
  /// Whether the metric is a slow function that only the calling thread may run.
  bool is_callback = false;
  /// Keeps alive the arrays that the functions above borrow.
  Record parameters;
};

/// An Index<Searcher> as an AnySearcher. Queries is a variant of the kinds that it can read.
template <class Searcher, class Queries>
class TypedSearcher final : public AnySearcher {
 public:
  template <class... Arguments>
  explicit TypedSearcher(const Arguments&... arguments) : index_(arguments...) {}

  std::size_t search_each(const AnyPoints& queries, const ResultSet& request,
                          const TakeNeighbors& take, const Execution& execution) const override {
    return std::visit(
        [&](const auto& typed) { return index_.search_each(typed, request, take, execution); },
        narrowed<Queries>(queries));
  }

  Cursor cursor(std::size_t k) const override {
    return [cursor = std::make_shared<typename Index<Searcher>::Cursor>(index_, k)](
               const AnyPoints& query, double* distances, std::int64_t* indices) {
      std::visit([&](const auto& typed) { cursor->search(typed, 0, distances, indices); },
                 narrowed<Queries>(query));
    };
  }

 private:
  Index<Searcher> index_;
};

/// Returns what builds a Searcher<Metric, Points>, for each kind of Points in the variant Kinds.
template <template <class, class> class Searcher, class Kinds, class Queries = Kinds, class Metric>
BuildSearcher builder(const Metric& metric) {
  return [metric](const AnyPoints& points, const Execution& execution) {
    const auto build = [&](auto typed) -> SearcherPointer {
      using Built = TypedSearcher<Searcher<Metric, decltype(typed)>, Queries>;
      return std::make_shared<Built>(metric, typed, execution);
    };
    return std::visit(build, narrowed<Kinds>(points));
  };
}

/// Returns a scan and, for a true metric, the cover tree.
template <template <class, class> class ScanOf, class Kinds, class Queries = Kinds, class Metric>
Searchers scan_and_tree(const Metric& metric) {
  Searchers result;
  result.scan = builder<ScanOf, Kinds, Queries>(metric);
  if (metric.has_triangle_inequality())
    result.tree = result.cover_tree = builder<CoverTree, Kinds, Queries>(metric);
  return result;
}

}  // namespace dbl
