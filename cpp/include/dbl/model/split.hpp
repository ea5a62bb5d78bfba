// Random parts of a set of rows: the holdout, the voters and a parliament.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "dbl/points.hpp"

namespace dbl {

/// Some elements of any sequence, in the order of `rows`. It borrows both.
template <class Sequence>
class Subset {
 public:
  Subset(const Sequence& all, const std::vector<std::size_t>& rows) : all_(&all), rows_(rows) {}
  Subset(const Sequence&& all, const std::vector<std::size_t>& rows) = delete;
  Subset(const Sequence& all, const std::vector<std::size_t>&& rows) = delete;

  std::size_t size() const { return rows_.size(); }
  decltype(auto) operator[](std::size_t i) const { return (*all_)[rows_[i]]; }

 private:
  const Sequence* all_;
  Span<const std::size_t> rows_;
};

/// Drawn without a look at any row, as a holdout bound needs.
struct Split {
  std::vector<std::size_t> holdout;
  std::vector<std::size_t> voters;
  /// Some of the voters.
  std::vector<std::size_t> parliament;

  Split(std::size_t rows, std::size_t held, std::size_t representatives, std::uint64_t seed)
      : voters(rows) {
    detail::require(held <= rows && representatives <= rows - held,
                    "there are too few rows for this holdout and parliament");
    std::iota(voters.begin(), voters.end(), std::size_t{0});
    std::shuffle(voters.begin(), voters.end(), std::mt19937_64(seed));
    holdout.assign(voters.data() + rows - held, voters.data() + rows);
    voters.resize(rows - held);
    parliament.assign(voters.data(), voters.data() + representatives);
  }
};

}  // namespace dbl
