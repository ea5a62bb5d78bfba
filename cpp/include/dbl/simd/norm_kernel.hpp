// The sums of metrics/norm.hpp for several rows at once, to the same bits.
//
// Terms are computed along each row and then transposed, so that each lane adds up one row in
// column order. The transposition also keeps a product from being fused into its addition.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

#include "dbl/metrics/norm.hpp"
#include "dbl/simd/math.hpp"
#include "dbl/simd/shuffle.hpp"

namespace dbl::simd {

/// The kernel that copies a row as doubles. It stores whole vectors, so later loads do not stall.
struct Widen {
  template <class Isa, class T>
  DBL_KERNEL static void run(Span<const T> row, double* out) {
    std::size_t j = 0;
    for (; j + lanes<double, Isa> <= row.size(); j += lanes<double, Isa>) {
      Vector<double, Isa> values;
      load_wide(values, &row[j]);
      store(out + j, values);
    }
    for (; j < row.size(); ++j) out[j] = row[j];
  }
};

/// As Norm::add() in each lane, but perhaps fused. Norm is of order 1, 2 or infinity.
template <class Norm, class Doubles>
DBL_KERNEL void add_term(Doubles& sums, Doubles& differences) {
  if constexpr (std::is_same_v<Norm, detail::NormTwo>) {
    sums += differences * differences;
  } else {
    drop_signs(differences);
    std::conditional_t<std::is_same_v<Norm, detail::NormOne>, Total, Greatest>::fold(sums,
                                                                                     differences);
  }
}

/// The kernel that sums the terms between pairs.query(i) and pairs.point(i), for each pair i.
/// Norm is of order 1, 2 or infinity, and rows have at least as many columns as there are lanes.
template <class Norm>
struct NormSums {
  template <class Isa, class Pairs>
  DBL_KERNEL static void run(const Pairs pairs, std::size_t columns, double* out) {
    constexpr std::size_t step = lanes<double, Isa>;
    for (std::size_t first = 0; first < pairs.size(); first += step) {
      std::array<decltype(pairs.query(0)), step> queries;
      std::array<decltype(pairs.point(0)), step> points;
      DBL_UNROLL
      for (std::size_t i = 0; i < step; ++i) {
        queries[i] = pairs.query(std::min(first + i, pairs.size() - 1));
        points[i] = pairs.point(std::min(first + i, pairs.size() - 1));
      }
      Vector<double, Isa> sums{};
      std::size_t j = 0;
      // Long rows come from far apart, and the next ones take as long to arrive as these to add.
      for (; columns >= 128 && first + step < pairs.size() && j + 2 * step <= columns;
           j += 2 * step) {
        for (std::size_t i = first + step; i < std::min(first + 2 * step, pairs.size()); ++i)
          __builtin_prefetch(pairs.point(i) + j);
        add_columns(sums, queries, points, j, 0);
        add_columns(sums, queries, points, j + step, 0);
      }
      for (; j + step <= columns; j += step) add_columns(sums, queries, points, j, 0);
      // The last load overlaps the one before it.
      if (j < columns) add_columns(sums, queries, points, columns - step, j + step - columns);
      std::array<double, step> values;
      store(values.data(), sums);
      DBL_UNROLL
      for (std::size_t i = 0; i < step; ++i) out[std::min(first + i, pairs.size() - 1)] = values[i];
    }
  }

  template <class Doubles, class Queries, class Points>
  DBL_KERNEL static void add_columns(Doubles& sums, const Queries& queries, const Points& points,
                                     std::size_t first, std::size_t skipped) {
    std::array<Doubles, lanes_of<Doubles>> terms;
    DBL_UNROLL
    for (std::size_t i = 0; i < terms.size(); ++i) {
      Doubles query;
      load_wide(query, queries[i] + first);
      load_wide(terms[i], points[i] + first);
      terms[i] -= query;
      if constexpr (std::is_same_v<Norm, detail::NormTwo>) {
        terms[i] *= terms[i];
      } else {
        drop_signs(terms[i]);
      }
    }
    transpose(terms);
    using Fold = std::conditional_t<std::is_same_v<Norm, detail::NormInfinity>, Greatest, Total>;
    DBL_UNROLL
    for (std::size_t j = 0; j < terms.size(); ++j) {
      if (j >= skipped) Fold::fold(sums, terms[j]);
    }
  }
};

}  // namespace dbl::simd
