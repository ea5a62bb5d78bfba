// The parliament of a model file, indexed under whichever metric the file names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "dbl/dbl.hpp"
#include "dbl/io/query.hpp"
#include "dbl/search/graph_table.hpp"

namespace dbl::detail {

/// Writes the k neighbours of a query. It holds scratch, so each thread needs its own.
using Locator = std::function<void(const Query&, double*, std::int64_t*)>;

class SavedParliament {
 public:
  /// `width` is that of the rows that are compared with the representatives, or 0.
  SavedParliament(const ModelFile& file, const Json& metric, const Json& points, std::size_t width,
                  std::size_t k)
      : width_(width), k_(k) {
    const auto type = metric.at("type").get<std::string>();
    if (type == "Levenshtein") {
      index_strings(file, points);
    } else if (type == "ShortestPath") {
      index_nodes(file, metric, points);
    } else if (type == "Precomputed") {
      index_columns(file, points);
    } else if (type == "Mahalanobis") {
      index_whitened(file, metric, points);
    } else if (type == "Scaled") {
      index_scaled(file, metric, points);
    } else {
      require(type == "Minkowski", "its metric is unknown");
      index_rows(file, metric, points);
    }
  }

  std::size_t size() const { return size_; }
  bool can_be_infinite() const { return forward_.rows() > 0; }
  Locator locator() const { return make_locator_(); }

  // The index borrows the members.
  SavedParliament(const SavedParliament&) = delete;
  SavedParliament& operator=(const SavedParliament&) = delete;
  ~SavedParliament() = default;

 private:
  static constexpr std::size_t most_table_entries = std::size_t{1} << 23;
  static constexpr double table_seconds = 3;

  /// read(reader, query) returns the query as a set of one point.
  template <class Searcher, class Metric, class Points, class Read, class... Options>
  void index(const Metric& metric, const Points& points, const Read& read,
             const Options&... options) {
    require(k_ > 0 && k_ <= points.size(), "k is out of range");
    const auto shared =
        std::make_shared<Index<Searcher>>(metric, points, Execution{1, {}}, options...);
    size_ = shared->size();
    make_locator_ = [shared, read, k = k_]() -> Locator {
      return [cursor = std::make_shared<typename Index<Searcher>::Cursor>(*shared, k),
              reader = QueryReader(),
              own = read](const Query& query, double* distances, std::int64_t* indices) mutable {
        cursor->search(own(reader, query), 0, distances, indices);
      };
    };
  }

  static double order(const Json& metric) {
    return metric.at("p") == "inf" ? infinity : metric.at("p").get<double>();
  }

  void read_dense(const ModelFile& file, const Json& points) {
    dense_ = file.matrix<double>(points.at("values"));
    require(dense_.columns == width_, "the points do not have the model's columns");
  }

  void read_as_sparse(const ModelFile& file, const Json& points) {
    if (points.at("type") == "sparse") {
      sparse_ = file.sparse(points, width_, -largest_finite);
      return;
    }
    read_dense(file, points);
    QueryReader reader;
    for (std::size_t row = 0; row < dense_.rows; ++row)
      sparse_.append_row(reader.sparse(dense_.view()[row], width_)[0]);
  }

  void index_rows(const ModelFile& file, const Json& metric, const Json& points) {
    if (points.at("type") == "sparse") {
      read_as_sparse(file, points);
      index<SparseScan>(SparseMinkowski(order(metric), width_), sparse_.view(), AsSparse{width_});
    } else {
      read_dense(file, points);
      index<DenseScan<double>>(Minkowski(order(metric), width_), dense_.view(),
                               [width = width_](QueryReader& reader, const Query& query) {
                                 return reader.dense(query, width);
                               });
    }
  }

  void index_scaled(const ModelFile& file, const Json& metric, const Json& points) {
    scales_ = file.vector<double>(metric.at("scales"), 0);
    require(scales_.size() == width_, "the scales do not fit the columns");
    read_as_sparse(file, points);
    scale(sparse_);
    index<SparseScan>(
        SparseMinkowski(order(metric), width_), sparse_.view(),
        [this, row = SparseMatrix()](QueryReader& reader, const Query& query) mutable {
          row.clear();
          row.append_row(reader.sparse(query, width_)[0]);
          scale(row);
          return row.view();
        });
  }

  void scale(SparseMatrix& rows) const {
    for (std::size_t i = 0; i < rows.values.size(); ++i)
      rows.values[i] *= scales_[static_cast<std::size_t>(rows.columns[i])];
    require(all_within(rows.values, -largest_finite, largest_finite),
            "a scaled value is too large for float64");
  }

  void index_whitened(const ModelFile& file, const Json& metric, const Json& points) {
    factor_ = file.matrix<double>(metric.at("factor"));
    if (!metric.at("precision").is_null()) precision_ = file.matrix<double>(metric.at("precision"));
    const std::vector<double> mismatch = file.vector<double>(metric.at("mismatch"), 0);
    require(
        width_ > 0 && factor_.rows == width_ && mismatch.size() == width_ &&
            (precision_.rows == 0 || (precision_.rows == width_ && precision_.columns == width_)),
        "the metric does not fit the columns");
    read_as_sparse(file, points);
    index<Whitened<DenseScan<double>, SparseRows>>(
        Mahalanobis(factor_.view(), precision_.view(), mismatch), sparse_.view(), AsSparse{width_});
  }

  void index_strings(const ModelFile& file, const Json& points) {
    ids_ = file.vector<std::int64_t>(points.at("offsets"));
    symbols_ = file.vector<std::uint32_t>(points.at("symbols"), 0, 0x10FFFF);
    require_offsets(ids_, symbols_.size());
    index<StringScan>(
        Levenshtein(), Strings{ids_.data(), symbols_.data(), ids_.size() - 1},
        [are_bytes = points.at("are_bytes").get<bool>()](QueryReader& reader, const Query& query) {
          return reader.text(query, are_bytes);
        });
  }

  void index_nodes(const ModelFile& file, const Json& metric, const Json& points) {
    const std::size_t nodes = file.vector<std::int64_t>(metric.at("offsets")).size() - 1;
    forward_ = file.sparse(metric, nodes, 0);
    sparse_ = transposed(forward_, nodes);
    ids_ = file.vector<std::int64_t>(points.at("values"), 0, static_cast<double>(nodes) - 1);
    // An undirected graph is stored with each edge both ways, so the same search serves it.
    const ShortestPath paths(forward_.view(), sparse_.view());
    const auto read = [nodes](QueryReader& /*reader*/, const Query& query) {
      return QueryReader::node(query, nodes);
    };
    try {
      if (k_ <= most_table_entries / nodes)
        return index<GraphTable>(paths, Nodes(ids_), read, k_, table_seconds);
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the scan gives the same answers
    }
    index<GraphScan>(paths, Nodes(ids_), read);
  }

  void index_columns(const ModelFile& file, const Json& points) {
    ids_ = file.vector<std::int64_t>(points.at("values"), 0, static_cast<double>(width_) - 1);
    index<Scan<Precomputed, Nodes>>(
        Precomputed(), Nodes(ids_), [width = width_](QueryReader& reader, const Query& query) {
          require(!std::holds_alternative<SparseRow>(query), "precomputed distances must be dense");
          const DenseRows<double> row = reader.dense(query, width);
          require(all_within(row[0], 0, infinity), "a distance cannot be negative");
          return row;
        });
  }

  struct AsSparse {
    std::size_t width;

    SparseRows operator()(QueryReader& reader, const Query& query) const {
      return reader.sparse(query, width);
    }
  };

  std::size_t width_;
  std::size_t k_;
  std::size_t size_ = 0;
  Matrix<double> dense_;
  SparseMatrix sparse_;
  std::vector<double> scales_;
  Matrix<double> factor_;
  Matrix<double> precision_;
  SparseMatrix forward_;
  std::vector<std::int64_t> ids_;
  std::vector<std::uint32_t> symbols_;
  std::function<Locator()> make_locator_;
};

}  // namespace dbl::detail
