// The table of built-in metrics, from a record of one to its searchers. It instantiates them all,
// which is slow to compile, so dbl.hpp leaves it out.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <variant>

#include "dbl/dbl.hpp"
#include "dbl/encode/folding.hpp"
#include "dbl/metrics/scaled.hpp"
#include "dbl/search/searchers.hpp"

namespace dbl {
namespace detail {

// The specialised searchers, in the form of Scan<Metric, Points>.
template <class Rows>
using ValueOf = std::decay_t<decltype(*Rows::values)>;
template <class, class Rows>
using DenseScanOf = DenseScan<ValueOf<Rows>>;
template <class, class Rows>
using KdTreeOf = KdTree<ValueOf<Rows>>;
template <class Metric, class Rows>
using ImageScanOf = ImageSearch<Metric, DenseScan<typename Metric::Map::Value>, Rows>;
template <class Metric, class Rows>
using ImageKdTreeOf = ImageSearch<Metric, KdTree<typename Metric::Map::Value>, Rows>;
template <class Metric, class Rows>
using ImageCoverTreeOf = ImageSearch<Metric, CoverTree<Minkowski, DenseRows<double>>, Rows>;
template <class, class Rows>
using HammingScanOf = HammingScan<ValueOf<Rows>>;
template <class, class Rows>
using NanEuclideanScanOf = NanEuclideanScan<ValueOf<Rows>>;
template <class, class>
using BitScanOf = BitScan;
template <class, class>
using SparseScanOf = SparseScan;
template <class Metric, class>
using OverlapScanOf = OverlapScan<Metric>;
template <class, class>
using StringScanOf = StringScan;
template <class, class>
using SeriesScanOf = SeriesScan;
template <class, class>
using GraphScanOf = GraphScan;

/// Up to here a k-d tree prunes about as well as the cover tree, and its steps cost less.
inline constexpr std::size_t most_kd_tree_columns = 16;

/// Returns a Searchers::check that requires is_valid(row) of each row, of the kinds in Kinds.
template <class Kinds, class IsValid>
auto row_check(const char* fault, const IsValid& is_valid) {
  return [=](const AnyPoints& points) {
    const auto check = [&](const auto& rows) {
      for (std::size_t i = 0; i < rows.size(); ++i) require(is_valid(rows[i]), fault);
    };
    std::visit(check, narrowed<Kinds>(points));
  };
}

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
  if (columns <= most_kd_tree_columns)
    result.tree = builder<KdTreeOf, AnyDenseRows, AnyRows>(metric);
  result.prefers_tree = columns <= 4 && size_of(points) >= std::size_t{32} << 2 * columns;
  return result;
}

inline Searchers scaled_minkowski(const Record& record, const AnyPoints& points,
                                  std::size_t /*columns*/) {
  const auto scales = record.vector<double>("scales", 0);
  const ColumnScaling scaling(scales);
  Searchers result = minkowski(record, points, scaling.kept_columns());
  result.map = [scaling](const AnyPoints& rows, MappedPoints& out) {
    return scaling(rows, out.rows);
  };
  result.columns = scales.size();
  return result;
}

/// The edit distance between what `append(string, symbols)` makes of each string.
template <class Append>
Searchers levenshtein_after(Append append) {
  Searchers result = scan_and_tree<StringScanOf, std::variant<Strings>>(Levenshtein());
  result.map = [append](const AnyPoints& points, MappedPoints& out) -> AnyPoints {
    const Strings strings = std::get<Strings>(narrowed<std::variant<Strings>>(points));
    out.rows.clear();
    out.symbols.clear();
    for (std::size_t i = 0; i < strings.size(); ++i) {
      append(strings[i], out.symbols);
      out.rows.offsets.push_back(static_cast<std::int64_t>(out.symbols.size()));
    }
    return Strings{out.rows.offsets.data(), out.symbols.data(), strings.size()};
  };
  return result;
}

inline Searchers folded_levenshtein(const Record& record, const AnyPoints& /*points*/,
                                    std::size_t /*columns*/) {
  const FoldingTable table = record.matrix<std::uint32_t>("folding");
  return levenshtein_after(
      [table](Text text, std::vector<std::uint32_t>& out) { append_folded(text, table, out); });
}

inline Searchers trimmed_levenshtein(const Record& /*record*/, const AnyPoints& /*points*/,
                                     std::size_t /*columns*/) {
  return levenshtein_after([](Text text, std::vector<std::uint32_t>& out) {
    const Text inner = trimmed<is_ascii_blank>(text);
    out.insert(out.end(), inner.begin(), inner.end());
  });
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
  result.scan = builder<ImageScanOf, AnyRows>(metric);
  result.tree = result.cover_tree = builder<ImageCoverTreeOf, AnyRows>(metric);
  result.columns = factor.rows;
  return result;
}

inline Searchers cosine(const Record& /*record*/, const AnyPoints& points, std::size_t columns) {
  Searchers result;
  if (std::holds_alternative<SparseRows>(points)) {
    result.scan = builder<OverlapScanOf, std::variant<SparseRows>, AnyRows>(SparseCosine(columns));
    return result;
  }
  result.scan = builder<ImageScanOf, AnyDenseRows, AnyRows>(Cosine(columns));
  if (columns <= most_kd_tree_columns)
    result.tree = builder<ImageKdTreeOf, AnyDenseRows, AnyRows>(Cosine(columns));
  return result;
}

inline Searchers haversine(const Record& /*record*/, const AnyPoints& /*points*/,
                           std::size_t /*columns*/) {
  using Places = std::variant<DenseRows<double>>;
  Searchers result;
  result.scan = builder<ImageKdTreeOf, Places, AnyDenseRows>(Haversine());
  result.cover_tree = builder<ImageCoverTreeOf, Places, AnyDenseRows>(Haversine());
  result.check = row_check<AnyDenseRows>("a place is a latitude and a longitude, in radians",
                                         [](const auto& row) { return Haversine::is_place(row); });
  result.columns = 2;
  return result;
}

/// The scans take a cycle or two for each point, which a tree seldom beats, so "auto" tries none.
inline Searchers mismatch(Mismatch kind, const AnyPoints& points, std::size_t columns) {
  Searchers result = std::holds_alternative<SparseRows>(points)
                         ? scan_and_tree<OverlapScanOf, std::variant<SparseRows>, AnyRowsOrBits>(
                               SparseMismatch(kind, columns))
                         : scan_and_tree<BitScanOf, std::variant<BitRows>, AnyRowsOrBits>(
                               BitMismatch(kind, columns));
  result.tree = nullptr;
  return result;
}

inline Searchers hamming(const Record& /*record*/, const AnyPoints& points, std::size_t columns) {
  if (std::holds_alternative<SparseRows>(points) || std::holds_alternative<BitRows>(points))
    return mismatch(Mismatch::hamming, points, columns);
  return scan_and_tree<HammingScanOf, AnyDenseRows, AnyRowsOrBits>(Hamming(columns));
}

inline Searchers jaccard(const Record& /*record*/, const AnyPoints& points, std::size_t columns) {
  Searchers result = mismatch(Mismatch::jaccard, points, columns);
  const auto check = row_check<AnyRows>("a set is a row of zeros and ones", [](const auto& row) {
    bool are_flags = true;
    for_each_nonzero(row, [&](std::int64_t /*column*/, double value) { are_flags &= value == 1; });
    return are_flags;
  });
  result.check = [=](const AnyPoints& rows) {
    if (!std::holds_alternative<BitRows>(rows)) check(rows);
  };
  return result;
}

inline Searchers nan_euclidean(const Record& /*record*/, const AnyPoints& /*points*/,
                               std::size_t columns) {
  Searchers result;
  result.scan = builder<NanEuclideanScanOf, AnyDenseRows, AnyRows>(NanEuclidean(columns));
  result.can_be_infinite = result.allows_gaps = true;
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

inline Searchers time_warping(const Record& record, const AnyPoints& points, std::size_t columns) {
  Searchers result;
  result.scan = builder<SeriesScanOf, std::variant<SeriesSet>>(DTW(record, columns));
  const auto* const indexed = std::get_if<SeriesSet>(&points);
  result.check = [channels = indexed ? indexed->steps.columns : 0](const AnyPoints& series) {
    require(std::holds_alternative<SeriesSet>(series), "this model takes a series");
    DTW::require_channels(std::get<SeriesSet>(series).steps, channels);
  };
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
      {"Cosine", detail::cosine},
      {"DTW", detail::time_warping},
      {"FoldedLevenshtein", detail::folded_levenshtein},
      {"TrimmedLevenshtein", detail::trimmed_levenshtein},
      {"Hamming", detail::hamming},
      {"Haversine", detail::haversine},
      {"Jaccard", detail::jaccard},
      {"Levenshtein", detail::plain<Levenshtein, std::variant<Strings>, detail::StringScanOf>},
      {"Mahalanobis", detail::mahalanobis},
      {"Minkowski", detail::minkowski},
      {"NanEuclidean", detail::nan_euclidean},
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
