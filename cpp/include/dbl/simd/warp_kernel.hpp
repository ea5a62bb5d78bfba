// The recurrence of dtw.hpp for one query and several points, with a point in each SIMD lane.
//
// A lane does the very operations of the definition, so its sum has the same bits. A cell is *dead*
// if, in every lane, its sum and a lower bound on the rest of the path exceed the limit. Cells that
// only dead ones lead to count as infinite (Herrmann and Webb, 2021). That can only raise a sum,
// and it changes none on the best path of a point that is within the bound.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "dbl/metrics/dtw.hpp"
#include "dbl/simd/shuffle.hpp"

namespace dbl::simd {

/// The query's steps in one sweep over the points. Their sums stay in registers, and the processor
/// overlaps their chains of dependent operations.
inline constexpr std::size_t warp_rows = 8;

// As detail::unfused, for each size of vector.
inline void keep_unfused(Vector<double, Baseline>& products) {
#if defined(__x86_64__)
  __asm__("" : "+x"(products));
#elif defined(__aarch64__)
  __asm__("" : "+w"(products));
#else
  __asm__("" : "+m"(products));
#endif
}
#ifdef __x86_64__
DBL_AVX2 inline void keep_unfused(Vector<double, Avx2>& products) { __asm__("" : "+x"(products)); }
DBL_AVX512 inline void keep_unfused(Vector<double, Avx512>& products) {
  __asm__("" : "+v"(products));
}
#endif

/// The input of WarpSums. Each array has a value for each lane in each of its entries.
struct WarpJob {
  Series query;
  /// An entry for each step and channel. Infinity follows the end of a shorter point.
  const double* points;
  /// The steps of the longest point.
  std::size_t steps;
  /// Entry j is a lower bound on what the points' steps after j add to a path.
  const double* rests;
  /// The cells that some lane may visit, and those that all may.
  Band widest, narrowest;
  /// An entry for each diagonal j - i of the widest band, and for warp_rows more on either side. It
  /// is 0 within the lane's band, and infinity outside it.
  const double* penalties;
  double limit;
  /// An entry for each step, which gets the last row's sums.
  double* sums;
};

/// The state of one WarpJob, as it sweeps the rows from first to last.
template <class Isa, bool HasOneChannel>
class WarpSweep {
 public:
  DBL_KERNEL explicit WarpSweep(const WarpJob& job) : job_(job) {}

  /// Returns false if every lane is above the limit, and the sums then mean nothing.
  DBL_KERNEL bool run() {
    std::fill_n(job_.sums, job_.steps * width, infinity);
    Pacer pacer;
    for (std::size_t i = 0; i < job_.query.size();) {
      if (job_.query.size() - i >= warp_rows) {
        sweep<warp_rows>(i);
        i += warp_rows;
      } else {
        sweep<1>(i++);
      }
      pacer.advance((end_ - first_) * channels());
      while (first_ < end_ && is_dead(first_)) discard(first_++);
      if (first_ == end_) return false;
      while (is_dead(end_ - 1)) discard(--end_);
    }
    return true;
  }

 private:
  using V = Vector<double, Isa>;
  static constexpr std::size_t width = lanes<double, Isa>;

  DBL_KERNEL std::size_t channels() const { return HasOneChannel ? 1 : job_.query.columns; }

  DBL_KERNEL void discard(std::size_t j) { store(job_.sums + j * width, V{} + infinity); }

  /// Whether these cells of column j are all dead.
  template <std::size_t Rows>
  DBL_KERNEL bool are_dead(const std::array<V, Rows>& cells, std::size_t j) const {
    V least = cells[0], rest;
    DBL_UNROLL
    for (std::size_t r = 1; r < Rows; ++r) Least::fold(least, cells[r]);
    load(rest, job_.rests + j * width);
    return reduce<Least>(least + rest) > job_.limit;
  }

  DBL_KERNEL bool is_dead(std::size_t j) const {
    std::array<V, 1> cell;
    load(cell[0], job_.sums + j * width);
    return are_dead(cell, j);
  }

  /// Replaces the sums of row i - 1 by those of row i + Rows - 1.
  template <std::size_t Rows>
  DBL_KERNEL void sweep(std::size_t i) {
    const std::size_t start = std::max(first_, i - std::min(i, job_.widest.behind));
    const std::size_t stop = std::min(job_.steps, i + Rows + job_.widest.ahead);
    V diagonal = V{} + (i == 0 ? 0 : infinity);
    if (start > first_) load(diagonal, job_.sums + (start - 1) * width);
    while (first_ < start) discard(first_++);
    std::array<V, Rows> cells;
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) cells[r] = V{} + infinity;
    std::size_t j = start;
    for (bool is_blocked = false; j < stop && !is_blocked; ++j) {
      std::array<V, Rows> costs;
      find_costs(costs, i, j);
      if (j + job_.narrowest.behind < i + Rows - 1 || j > i + job_.narrowest.ahead)
        add_penalties(costs, i, j);
      advance(cells, diagonal, costs, j);
      // Past the live cells of the row above, a path can only come through this column.
      is_blocked = j >= end_ + Rows - 1 && are_dead(cells, j);
    }
    end_ = j;
  }

  /// Sets the costs of column j, from row i down.
  template <std::size_t Rows>
  DBL_KERNEL void find_costs(std::array<V, Rows>& costs, std::size_t i, std::size_t j) const {
    const auto add_channel = [&](std::size_t c, bool is_first) DBL_LAMBDA {
      V values;
      load(values, job_.points + (j * channels() + c) * width);
      DBL_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) {
        V square = values - job_.query.values[(i + r) * channels() + c];
        square *= square;
        keep_unfused(square);
        costs[r] = is_first ? square : costs[r] + square;
      }
    };
    add_channel(0, true);
    for (std::size_t c = 1; c < channels(); ++c) add_channel(c, false);
  }

  template <std::size_t Rows>
  DBL_KERNEL void add_penalties(std::array<V, Rows>& costs, std::size_t i, std::size_t j) const {
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      V penalty;
      load(penalty, job_.penalties + (job_.widest.behind + warp_rows + j - i - r) * width);
      costs[r] += penalty;
    }
  }

  /// Moves `cells` from column j - 1 to column j, and with them the cell above the first.
  template <std::size_t Rows>
  DBL_KERNEL void advance(std::array<V, Rows>& cells, V& diagonal, const std::array<V, Rows>& costs,
                          std::size_t j) {
    V sum, from_left = diagonal;
    load(sum, job_.sums + j * width);
    diagonal = sum;
    DBL_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      Least::fold(from_left, cells[r]);
      Least::fold(sum, from_left);
      sum += costs[r];
      from_left = cells[r];
      cells[r] = sum;
    }
    store(job_.sums + j * width, sum);
  }

  const WarpJob job_;
  // The latest row's sums are infinite outside these columns.
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

/// The kernel that runs a WarpJob, and returns what WarpSweep::run() does.
template <bool HasOneChannel>
struct WarpSums {
  template <class Isa>
  DBL_KERNEL static bool run(const WarpJob& job) {
    return WarpSweep<Isa, HasOneChannel>(job).run();
  }
};

}  // namespace dbl::simd
