// Hamming and Jaccard distances, between dense rows, sparse rows or bits.
//
// A row's mass is its number of nonzeros. The overlap of two rows counts each column in which both
// are nonzero once, and once more if they are equal there. So the masses less the overlap are the
// number of columns that differ. Each distance is one quotient of integers, so ties are exact.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/metrics/rows.hpp"

namespace dbl {
namespace detail {

inline std::size_t count_ones(const BitRow& row) {
  std::size_t count = 0;
  for (const std::uint32_t word : row.words)
    count += static_cast<std::size_t>(__builtin_popcount(word));
  return count;
}

/// A row as two sets of bits. A metric holds its query as one if its points are bits.
class BitCopy {
 public:
  explicit BitCopy(std::size_t columns)
      : nonzeros_(divide_up(columns, 32)), ones_(nonzeros_.size()) {}

  void assign(const BitRow& row) {
    nonzeros_.assign(row.words.begin(), row.words.end());
    ones_ = nonzeros_;
  }

  template <class Row>
  void assign(const Row& row) {
    std::fill(nonzeros_.begin(), nonzeros_.end(), 0);
    ones_ = nonzeros_;
    for_each_nonzero(row, [this](std::int64_t column, double value) {
      const auto word = static_cast<std::size_t>(column / 32);
      nonzeros_[word] |= 1U << column % 32;
      ones_[word] |= static_cast<std::uint32_t>(value == 1) << column % 32;
    });
  }

  BitRow row() const { return {nonzeros_}; }
  BitRow ones() const { return {ones_}; }
  bool has_only_flags() const { return ones_ == nonzeros_; }

 private:
  std::vector<std::uint32_t> nonzeros_;
  std::vector<std::uint32_t> ones_;
};

}  // namespace detail

/// What the number of differing columns is divided by.
enum class Mismatch : std::uint8_t {
  /// The number of columns. Rows may hold any finite values.
  hamming,
  /// The number of columns in which either row is 1. Rows hold only 0 and 1, and two zero rows are
  /// at distance 0.
  jaccard,
};

/// The share of columns in which two rows differ. Queries may be dense, sparse or bits. Held is the
/// form in which a query meets the points; use the aliases below.
template <class Held>
class BasicMismatch {
 public:
  BasicMismatch(Mismatch kind, std::size_t columns) : kind_(kind), columns_(columns) {}

  static bool has_triangle_inequality() { return true; }
  static double rounding() { return epsilon; }
  std::size_t columns() const { return columns_; }

  template <class Row>
  static double mass(const Row& row) {
    std::size_t count = 0;
    detail::for_each_nonzero(row, [&](std::int64_t /*column*/, double /*value*/) { ++count; });
    return static_cast<double>(count);
  }
  static double mass(const BitRow& row) { return static_cast<double>(detail::count_ones(row)); }

  static double overlap_term(double x, double y) { return x == 0 || y == 0 ? 0 : x == y ? 2 : 1; }

  /// The distance of two rows, from the sum of their masses and from their overlap.
  double from_overlap(double masses, double overlap) const {
    return (masses - overlap) / divisor(masses, overlap);
  }

  /// Two rows of flags whose masses add up to this or more are further apart than `bound` if they
  /// share fewer ones than the result.
  double least_shared(double masses, double bound) const {
    const double most = std::min(bound * (1 + 0x1p-40), 1.0);
    const double shared = kind_ == Mismatch::hamming
                              ? (masses - most * static_cast<double>(columns_)) / 2
                              : masses * (1 - most) / (2 - most);
    return std::max(std::ceil(shared - 0x1p-10), 0.0);
  }

  /// One row, with its mass.
  class Query {
   public:
    explicit Query(const BasicMismatch& metric) : metric_(&metric), query_(metric.columns_) {}

    template <class Row>
    void prepare(const Row& row) {
      query_.assign(row);
      mass_ = BasicMismatch::mass(query_.row());
    }

    const Held& held() const { return query_; }
    auto row() const { return query_.row(); }
    double mass() const { return mass_; }

    template <class Row>
    double distance(const Row& point, double /*bound*/) const {
      double overlap = 0;
      detail::for_each_pair(row(), point, [&](std::int64_t /*column*/, double x, double y) {
        overlap += overlap_term(x, y);
      });
      return metric_->from_overlap(mass_ + BasicMismatch::mass(point), overlap);
    }

    double distance(const BitRow& point, double /*bound*/) const {
      std::int64_t overlap = 0;
      for (std::size_t i = 0; i < point.words.size(); ++i) {
        overlap += __builtin_popcount(point.words[i] & row().words[i]) +
                   __builtin_popcount(point.words[i] & query_.ones().words[i]);
      }
      return metric_->from_overlap(mass_ + BasicMismatch::mass(point),
                                   static_cast<double>(overlap));
    }

    /// The same, for OverlapScan. Most points are ruled out before the division.
    double distance(const SparseRows& /*points*/, PointId /*id*/, double mass, double overlap,
                    double bound) const {
      const double masses = mass_ + mass;
      const bool is_beyond = masses - overlap > bound * metric_->divisor(masses, overlap) + 0.5;
      return is_beyond ? infinity : metric_->from_overlap(masses, overlap);
    }

   private:
    const BasicMismatch* metric_;
    Held query_;
    double mass_ = 0;
  };

 private:
  double divisor(double masses, double overlap) const {
    return kind_ == Mismatch::hamming ? static_cast<double>(columns_)
                                      : std::max(masses - overlap / 2, 1.0);
  }

  Mismatch kind_;
  std::size_t columns_;
};

using BitMismatch = BasicMismatch<detail::BitCopy>;
using SparseMismatch = BasicMismatch<detail::Nonzeros>;

/// Hamming's distance to dense points of any values.
struct Hamming : BasicMismatch<detail::DenseCopy> {
  explicit Hamming(std::size_t columns) : BasicMismatch(Mismatch::hamming, columns) {}
};

}  // namespace dbl
