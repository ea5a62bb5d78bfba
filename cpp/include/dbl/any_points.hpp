// Point sets whose kind is known only at run time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "dbl/model/sparse_matrix.hpp"

namespace dbl {

/// Nodes of a graph, or columns of precomputed distances.
using Ids = Span<const std::int64_t>;

/// Evenly spaced items of a list that only the metric can read, such as one of Python objects.
struct Objects {
  void* list = nullptr;
  std::size_t count = 0;
  std::size_t start = 0;
  std::size_t step = 1;

  std::size_t size() const { return count; }
  Objects operator[](std::size_t i) const { return slice(i, 1); }
  Objects slice(std::size_t first, std::size_t n) const {
    return {list, n, start + first * step, step};
  }
};

using AnyDenseRows = std::variant<DenseRows<float>, DenseRows<double>>;
using AnyRows = std::variant<DenseRows<float>, DenseRows<double>, SparseRows>;
using AnyRowsOrBits = std::variant<DenseRows<float>, DenseRows<double>, SparseRows, BitRows>;
using AnyPoints = std::variant<DenseRows<float>, DenseRows<double>, SparseRows, BitRows, Strings,
                               SeriesSet, Ids, Objects, Cells>;

template <class Points>
std::size_t size_of(const Points& points) {
  return points.size();
}
inline std::size_t size_of(const AnyPoints& points) {
  return std::visit([](const auto& typed) { return typed.size(); }, points);
}

inline AnyPoints slice_of(const AnyPoints& points, std::size_t first, std::size_t count) {
  return std::visit([&](const auto& typed) -> AnyPoints { return typed.slice(first, count); },
                    points);
}

/// The number of columns if the points are dense rows, bits or cells. Other points do not know
/// theirs.
inline std::size_t columns_of(const AnyPoints& points, std::size_t otherwise) {
  if (const auto* singles = std::get_if<DenseRows<float>>(&points)) return singles->columns;
  if (const auto* bits = std::get_if<BitRows>(&points)) return bits->columns;
  if (const auto* cells = std::get_if<Cells>(&points)) return cells->values.columns;
  const auto* const doubles = std::get_if<DenseRows<double>>(&points);
  return doubles != nullptr ? doubles->columns : otherwise;
}

/// Returns the points as Kinds, a variant of fewer kinds, or throws if they are of another.
template <class Kinds>
Kinds narrowed(const AnyPoints& points) {
  const auto narrow = [](const auto& typed) -> Kinds {
    if constexpr (std::is_convertible_v<decltype(typed), Kinds>) return typed;
    throw std::invalid_argument("the metric does not take this kind of point");
  };
  return std::visit(narrow, points);
}

/// A copy of at most `count` points, spread evenly because the points may be sorted.
class Sample {
 public:
  Sample(const AnyPoints& all, std::size_t count);
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  std::size_t size() const { return rows_.size(); }
  const AnyPoints& points() const { return points_; }

 private:
  /// Lays the sampled rows end to end.
  template <class T, class Rows>
  const T* join(const Rows& all) {
    auto& values = std::get<std::vector<T>>(values_);
    for (const std::size_t row : rows_) {
      values.insert(values.end(), all[row].begin(), all[row].end());
      sparse_.offsets.push_back(static_cast<std::int64_t>(values.size()));
    }
    return values.data();
  }

  template <class T>
  DenseRows<T> copy(const DenseRows<T>& all) {
    return {join<T>(all), size(), all.columns};
  }
  BitRows copy(const BitRows& all) { return {copy(all.words), all.columns}; }
  SeriesSet copy(const SeriesSet& all) {
    auto& values = std::get<std::vector<double>>(values_);
    const std::size_t channels = all.steps.columns;
    for (const std::size_t row : rows_) {
      values.insert(values.end(), all[row].values, all[row].values + all[row].size() * channels);
      sparse_.offsets.push_back(static_cast<std::int64_t>(values.size() / channels));
    }
    return {sparse_.offsets.data(), {values.data(), values.size() / channels, channels}, size()};
  }
  Ids copy(const Ids& all) {
    return {join<std::int64_t>(DenseRows<std::int64_t>{all.data(), all.size(), 1}), size()};
  }
  Strings copy(const Strings& all) {
    const auto* const symbols = join<std::uint32_t>(all);
    return {sparse_.offsets.data(), symbols, size()};
  }
  SparseRows copy(const SparseRows& all) {
    for (const std::size_t row : rows_) sparse_.append_row(all[row]);
    return sparse_.view();
  }
  Cells copy(const Cells& /*all*/) const { throw std::invalid_argument("no metric takes cells"); }
  Objects copy(const Objects& all) const {
    return {all.list, size(), all.start, all.step * (all.size() / size())};
  }

  std::vector<std::size_t> rows_;
  std::tuple<std::vector<float>, std::vector<double>, std::vector<std::int64_t>,
             std::vector<std::uint32_t>>
      values_;
  SparseMatrix sparse_;
  AnyPoints points_;
};

// Inside the class, Clang would visit before it has seen the templates that are visited.
inline Sample::Sample(const AnyPoints& all, std::size_t count)
    : rows_(std::min(count, size_of(all))) {
  for (std::size_t i = 0; i < size(); ++i) rows_[i] = i * size_of(all) / size();
  points_ = std::visit([this](const auto& typed) -> AnyPoints { return copy(typed); }, all);
}

}  // namespace dbl
