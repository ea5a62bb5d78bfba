// Operations that move values between the lanes of vectors: shuffles, folds and transposition.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

template <class V>
inline constexpr std::size_t lanes_of = sizeof(V) / sizeof(std::declval<V>()[0]);

template <class V>
using LaneNumbers = std::make_index_sequence<lanes_of<V>>;

/// Picks lanes from `first`, followed by `second`.
template <std::size_t... Picked, class V>
DBL_KERNEL void shuffle(V& out, const V& first, const V& second) {
#ifdef __clang__
  out = __builtin_shufflevector(first, second, Picked...);
#else
  using Number = std::conditional_t<sizeof(first[0]) == 4, std::int32_t, std::int64_t>;
  out = __builtin_shuffle(first, second, typename VectorOf<Number, sizeof(V)>::Type{Picked...});
#endif
}

/// Lane i of `out` is lane i ^ Stride of `vector`.
template <std::size_t Stride, class V, std::size_t... Lane>
DBL_KERNEL void partners(V& out, const V& vector, std::index_sequence<Lane...> /*lanes*/) {
  shuffle<(Lane ^ Stride)...>(out, vector, vector);
}

/// The fold that keeps the lesser value in each lane.
struct Least {
  template <class V>
  DBL_KERNEL static void fold(V& into, const V& other) {
    into = other < into ? other : into;
  }
};

/// The fold that keeps the greater value in each lane.
struct Greatest {
  template <class V>
  DBL_KERNEL static void fold(V& into, const V& other) {
    into = other > into ? other : into;
  }
};

/// The fold that adds, lane by lane.
struct Total {
  template <class V>
  DBL_KERNEL static void fold(V& into, const V& other) {
    into += other;
  }
};

/// Folds all lanes into one value.
template <class Fold, std::size_t Stride = 1, class V>
DBL_KERNEL auto reduce(const V& vector) {
  if constexpr (Stride == lanes_of<V>) {
    return +vector[0];
  } else {
    V folded;
    partners<Stride>(folded, vector, LaneNumbers<V>());
    Fold::fold(folded, vector);
    return reduce<Fold, 2 * Stride>(folded);
  }
}

template <std::size_t Stride, class V, std::size_t... Lane>
DBL_KERNEL void exchange_blocks(V& upper, V& lower, std::index_sequence<Lane...> /*lanes*/) {
  constexpr std::size_t count = sizeof...(Lane);
  const V old = upper;
  shuffle<((Lane & Stride) == 0 ? Lane : count + (Lane ^ Stride))...>(upper, old, lower);
  shuffle<((Lane & Stride) == 0 ? Lane ^ Stride : count + Lane)...>(lower, old, lower);
}

template <std::size_t Stride = 1, class V, std::size_t Count>
DBL_KERNEL void transpose(std::array<V, Count>& rows) {
  if constexpr (Stride < Count) {
    DBL_UNROLL
    for (std::size_t i = 0; i < Count; ++i) {
      if ((i & Stride) == 0) exchange_blocks<Stride>(rows[i], rows[i | Stride], LaneNumbers<V>());
    }
    transpose<2 * Stride>(rows);
  }
}

template <class V, class T, std::size_t... Lane>
DBL_KERNEL void load_converted(V& out, const T* source, std::index_sequence<Lane...> /*lanes*/) {
  typename VectorOf<T, sizeof...(Lane) * sizeof(T)>::Type stored;
  load(stored, source);
  out = V{stored[Lane]...};
}

/// Loads floats or doubles as a vector of doubles.
template <class V, class T>
DBL_KERNEL void load_wide(V& out, const T* source) {
  load_converted(out, source, LaneNumbers<V>());
}

}  // namespace dbl::simd
