// The map behind the Scaled metric, after which distances are Minkowski's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "dbl/any_points.hpp"
#include "dbl/record.hpp"

namespace dbl {

/// Multiplies each column by its scale, and leaves out those whose scale is 0. It borrows them.
class ColumnScaling {
 public:
  explicit ColumnScaling(Span<const double> scales) : scales_(scales) {
    for (std::size_t column = 0; column < scales.size(); ++column) {
      places_.push_back(static_cast<std::int64_t>(kept_.size()));
      if (scales[column] > 0) kept_.push_back(column);
    }
    detail::require(!kept_.empty(), "the scales keep no column");
  }

  std::size_t kept_columns() const { return kept_.size(); }

  /// Returns a view of `buffer`. Dense rows stay dense, and use only its values.
  AnyPoints operator()(const AnyPoints& rows, SparseMatrix& buffer) const {
    buffer.clear();
    const AnyPoints result = std::visit([&](const auto& typed) { return scale(typed, buffer); },
                                        narrowed<AnyRows>(rows));
    detail::require(detail::all_within(buffer.values, -largest_finite, largest_finite),
                    "a scaled value is too large for float64; lower the scales");
    return result;
  }

 private:
  template <class T>
  AnyPoints scale(const DenseRows<T>& rows, SparseMatrix& out) const {
    out.values.reserve(rows.size() * kept_.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
      for (const std::size_t column : kept_)
        out.values.push_back(rows[i][column] * scales_[column]);
    return DenseRows<double>{out.values.data(), rows.size(), kept_.size()};
  }

  AnyPoints scale(const SparseRows& rows, SparseMatrix& out) const {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < rows[i].size(); ++j) {
        const auto column = static_cast<std::size_t>(rows[i].columns[j]);
        if (scales_[column] > 0) out.append(places_[column], rows[i].values[j] * scales_[column]);
      }
      out.end_row();
    }
    return out.view();
  }

  Span<const double> scales_;
  std::vector<std::size_t> kept_;
  std::vector<std::int64_t> places_;  // of each column among the kept ones
};

}  // namespace dbl
