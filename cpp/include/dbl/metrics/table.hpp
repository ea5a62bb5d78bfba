// The table of built-in metrics, from a record of one to its searchers. It instantiates them all,
// which is slow to compile, so dbl.hpp leaves it out.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <variant>

#include "dbl/dbl.hpp"
#include "dbl/metrics/scaled.hpp"
#include "dbl/search/searchers.hpp"

namespace dbl {
namespace detail {

// The specialised searchers, in the form of Scan<Metric, Points>.
template <class, class Rows>
using DenseScanOf = DenseScan<std::decay_t<decltype(*Rows::values)>>;
template <class, class Rows>
using KdTreeOf = KdTree<std::decay_t<decltype(*Rows::values)>>;
template <class, class Rows>
using WhitenedScanOf = Whitened<DenseScan<double>, Rows>;
template <class, class Rows>
using WhitenedTreeOf = Whitened<CoverTree<Minkowski, DenseRows<double>>, Rows>;
template <class, class>
using SparseScanOf = SparseScan;
template <class, class>
using StringScanOf = StringScan;
template <class, class>
using GraphScanOf = GraphScan;

/// Serves any metric that meets contract.hpp. Kinds is a variant of the points that it reads.
template <class Metric, class Kinds, template <class, class> class ScanOf = Scan>
Searchers plain(const Record& record, const AnyPoints& /*points*/, std::size_t columns) {
  Searchers result;
  if constexpr (std::is_constructible_v<Metric, Record, std::size_t>) {
    result = scan_and_tree<ScanOf, Kinds>(Metric(record, columns));
  } else {
    result = scan_and_tree<ScanOf, Kinds>(Metric());
  }
  result.can_be_infinite = Metric::can_be_infinite;
  return result;
}

inline Searchers minkowski(const Record& record, const AnyPoints& points, std::size_t columns) {
  const double p = record.number("p", 0, infinity);
  if (std::holds_alternative<SparseRows>(points))
    return scan_and_tree<SparseScanOf, std::variant<SparseRows>, AnyRows>(
        SparseMinkowski(p, columns));
  const Minkowski metric(p, columns);
  Searchers result = scan_and_tree<DenseScanOf, AnyDenseRows, AnyRows>(metric);
  // Up to here a k-d tree prunes about as well as the cover tree, and its steps cost less.
  if (columns <= 16) result.tree = builder<KdTreeOf, AnyDenseRows, AnyRows>(metric);
  return result;
}

inline Searchers scaled_minkowski(const Record& record, const AnyPoints& points,
                                  std::size_t /*columns*/) {
  const auto scales = record.vector<double>("scales", 0);
  const ColumnScaling scaling(scales);
  Searchers result = minkowski(record, points, scaling.kept_columns());
  result.map = scaling;
  result.columns = scales.size();
  return result;
}

inline Searchers mahalanobis(const Record& record, const AnyPoints& /*points*/,
                             std::size_t /*columns*/) {
  const auto factor = record.matrix<double>("factor");
  const auto mismatch = record.vector<double>("mismatch", 0);
  const bool is_factor = record.is_null("precision");
  const auto precision = is_factor ? DenseRows<double>() : record.matrix<double>("precision");
  record.require(
      factor.rows > 0 && mismatch.size() == factor.rows &&
          (is_factor || (precision.rows == factor.rows && precision.columns == factor.rows)),
      "its matrices do not fit together");
  const Mahalanobis metric(factor, precision, mismatch);
  Searchers result;
  result.scan = builder<WhitenedScanOf, AnyRows>(metric);
  result.tree = result.cover_tree = builder<WhitenedTreeOf, AnyRows>(metric);
  result.columns = factor.rows;
  return result;
}

inline Searchers shortest_path(const Record& record, const AnyPoints& points,
                               std::size_t /*columns*/) {
  const Graph graph = record.sparse(record.vector<std::int64_t>("offsets").size() - 1, 0);
  const Span<const double> lengths(graph.values,
                                   static_cast<std::size_t>(graph.offsets[graph.size()]));
  const bool is_directed = record.flag("directed");
  // Only the table follows edges backwards, so only its build pays for reversing them.
  const ShortestPath metric = is_directed ? ShortestPath(graph, graph) : ShortestPath(graph);
  const auto build_table = [=](std::size_t k, double seconds, const Execution& execution) {
    SparseMatrix reversed;
    for (std::size_t i = 0; i < graph.size(); ++i) reversed.append_row(graph[i]);
    reversed = transposed(reversed, graph.size());
    return std::make_shared<TypedSearcher<GraphTable, std::variant<Ids>>>(
        ShortestPath(graph, reversed.view()), std::get<Ids>(points), execution, k, seconds);
  };
  Searchers result = scan_and_tree<GraphScanOf, std::variant<Ids>>(metric);
  result.plan = [=](const SearcherPointer& scan) {
    return std::make_shared<GraphPlan>(scan, build_table, size_of(points), graph.size(), lengths);
  };
  result.check = [last = static_cast<double>(graph.size() - 1)](const AnyPoints& nodes) {
    require(std::holds_alternative<Ids>(nodes) && all_within(std::get<Ids>(nodes), 0, last),
            "this model takes a node of its graph");
  };
  result.can_be_infinite = true;
  return result;
}

inline Searchers precomputed(const Record& /*record*/, const AnyPoints& /*points*/,
                             std::size_t columns) {
  Searchers result;
  result.scan = builder<Scan, std::variant<Ids>, AnyDenseRows>(Precomputed());
  result.check = [last = static_cast<double>(columns) - 1](const AnyPoints& points) {
    if (const Ids* const ids = std::get_if<Ids>(&points))
      return require(all_within(*ids, 0, last), "a point is not a column of the distances");
    require(columns_of(points, 0) > 0, "precomputed distances must be dense");
    const auto is_valid = [](const auto& rows) {
      return all_within(Span(rows.values, rows.size() * rows.columns), 0, infinity);
    };
    require(std::visit(is_valid, narrowed<AnyDenseRows>(points)), "a distance cannot be negative");
  };
  return result;
}

}  // namespace detail

/// Checks the record of a metric, and returns its searchers for these points. The record has a
/// `type`, which is the name of the Python class, and the parameters.
inline Searchers searchers_for(const Record& metric, const AnyPoints& points, std::size_t columns) {
  const std::map<std::string, Searchers (*)(const Record&, const AnyPoints&, std::size_t)> table{
      {"Levenshtein", detail::plain<Levenshtein, std::variant<Strings>, detail::StringScanOf>},
      {"Mahalanobis", detail::mahalanobis},
      {"Minkowski", detail::minkowski},
      {"Precomputed", detail::precomputed},
      {"Scaled", detail::scaled_minkowski},
      {"ShortestPath", detail::shortest_path},
  };
  const auto line = table.find(metric.text("type"));
  metric.require(line != table.end(), "its type is unknown");
  Searchers result = line->second(metric, points, columns);
  result.parameters = metric;
  return result;
}

}  // namespace dbl
