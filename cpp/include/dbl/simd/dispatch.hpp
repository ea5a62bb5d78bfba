// Run-time choice of the instruction set.
//
// A kernel is a type with `template <class Isa> DBL_KERNEL static R run(...)`, written once over
// compiler vector types. simd::run instantiates it inside a function compiled for each level.
// Kernels open no parallel region, and pass vectors only by reference.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "dbl/simd/buffer.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define DBL_KERNEL __attribute__((always_inline)) inline
#define DBL_LAMBDA __attribute__((always_inline))
#define DBL_UNROLL _Pragma("GCC unroll 16")

namespace dbl::simd {

/// The last two share their kernels, but for the integer products, where only avx512 has VNNI.
enum class Level : std::uint8_t { baseline, avx2, avx512bw, avx512 };

inline const char* name(Level level) {
  return std::array{"baseline", "avx2", "avx512bw", "avx512"}[static_cast<std::size_t>(level)];
}

constexpr std::size_t vector_bytes(Level level) {
  return level >= Level::avx512bw ? 64 : std::size_t{16} << static_cast<int>(level);
}

/// The levels that this CPU runs, slowest first.
inline std::vector<Level> supported_levels() {
  std::vector<Level> levels{Level::baseline};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return levels;
  levels.push_back(Level::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    levels.push_back(Level::avx512bw);
    if (__builtin_cpu_supports("avx512vnni")) levels.push_back(Level::avx512);
  }
#endif
  return levels;
}

/// The level that the environment variable DBL_SIMD names, or else the fastest.
inline Level active_level() {
  const std::vector<Level> levels = supported_levels();
  const char* const wanted = std::getenv("DBL_SIMD");
  if (wanted == nullptr || *wanted == '\0') return levels.back();
  std::string offered;
  for (const Level level : levels) {
    if (std::strcmp(wanted, name(level)) == 0) return level;
    offered += std::string(" ") + name(level);
  }
  throw std::invalid_argument("DBL_SIMD is '" + std::string(wanted) +
                              "', but this CPU offers:" + offered);
}

/// The compiler's vector of T in that many bytes, and its form for unaligned loads and stores.
template <class T, std::size_t Bytes>
struct VectorOf {
  // GCC drops the attribute from an alias declaration of a dependent type.
  // NOLINTBEGIN(modernize-use-using)
  typedef T Type __attribute__((vector_size(Bytes)));
  typedef T InMemory __attribute__((vector_size(Bytes), aligned(1), may_alias));
  // NOLINTEND(modernize-use-using)
};

template <class T, class Isa>
using Vector = typename VectorOf<T, Isa::bytes>::Type;

template <class T, class Isa>
inline constexpr std::size_t lanes = Isa::bytes / sizeof(T);

template <class V, class T>
DBL_KERNEL void load(V& vector, const T* source) {
  vector = *reinterpret_cast<const typename VectorOf<T, sizeof(V)>::InMemory*>(source);
}

template <class V, class T>
DBL_KERNEL void store(T* destination, const V& vector) {
  *reinterpret_cast<typename VectorOf<T, sizeof(V)>::InMemory*>(destination) = vector;
}

// Each instruction set also supplies what vector types cannot express:
//   at_most(values, limit): bit i is set when values[i] <= limit, for one vector of floats;
//   take_root(values): square roots, in place;
//   add_pair_products(sums, a, b): each lane gains the products of the signed halves of a and b.

/// The instruction set of 16-byte vectors: SSE2, NEON, or whatever the compiler makes of them.
struct Baseline {
  static constexpr std::size_t bytes = 16;

  static std::uint32_t at_most(const float* values, float limit) {
#ifdef __x86_64__
    return static_cast<std::uint32_t>(
        _mm_movemask_ps(_mm_cmple_ps(_mm_loadu_ps(values), _mm_set1_ps(limit))));
#else
    std::uint32_t bits = 0;
    for (unsigned i = 0; i < 4; ++i) bits |= static_cast<std::uint32_t>(values[i] <= limit) << i;
    return bits;
#endif
  }

  static void take_root(VectorOf<float, bytes>::Type& values) {
#ifdef __x86_64__
    values = _mm_sqrt_ps(values);
#else
    for (unsigned i = 0; i < 4; ++i) values[i] = __builtin_sqrtf(values[i]);
#endif
  }

  using Words = VectorOf<std::int32_t, bytes>::Type;

  static void add_pair_products(Words& sums, std::int32_t a, const Words& b) {
#ifdef __x86_64__
    sums +=
        reinterpret_cast<Words>(_mm_madd_epi16(_mm_set1_epi32(a), reinterpret_cast<__m128i>(b)));
#else
    sums += (a >> 16) * (b >> 16) +
            (((a & 0xFFFF) ^ 0x8000) - 0x8000) * (((b & 0xFFFF) ^ 0x8000) - 0x8000);
#endif
  }

  template <class Kernel, class... Args>
  __attribute__((flatten)) static auto run(Args&&... args) {
    return Kernel::template run<Baseline>(std::forward<Args>(args)...);
  }
};

#ifdef __x86_64__
#define DBL_AVX2 __attribute__((target("avx2,fma,popcnt")))
#define DBL_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma,popcnt")))

/// The instruction set of 32-byte vectors, with fused multiplication and addition.
struct Avx2 {
  static constexpr std::size_t bytes = 32;

  DBL_AVX2 static std::uint32_t at_most(const float* values, float limit) {
    return static_cast<std::uint32_t>(_mm256_movemask_ps(
        _mm256_cmp_ps(_mm256_loadu_ps(values), _mm256_set1_ps(limit), _CMP_LE_OQ)));
  }

  DBL_AVX2 static void take_root(VectorOf<float, bytes>::Type& values) {
    values = _mm256_sqrt_ps(values);
  }

  using Words = VectorOf<std::int32_t, bytes>::Type;

  DBL_AVX2 static void add_pair_products(Words& sums, std::int32_t a, const Words& b) {
    sums += reinterpret_cast<Words>(
        _mm256_madd_epi16(_mm256_set1_epi32(a), reinterpret_cast<__m256i>(b)));
  }

  template <class Kernel, class... Args>
  DBL_AVX2 __attribute__((flatten)) static auto run(Args&&... args) {
    return Kernel::template run<Avx2>(std::forward<Args>(args)...);
  }
};

/// The instruction set of 64-byte vectors.
struct Avx512 {
  static constexpr std::size_t bytes = 64;

  DBL_AVX512 static std::uint32_t at_most(const float* values, float limit) {
    return _mm512_cmp_ps_mask(_mm512_loadu_ps(values), _mm512_set1_ps(limit), _CMP_LE_OQ);
  }

  DBL_AVX512 static void take_root(VectorOf<float, bytes>::Type& values) {
    values = _mm512_maskz_sqrt_ps(0xFFFF, values);
  }

  using Words = VectorOf<std::int32_t, bytes>::Type;

  DBL_AVX512 static void add_pair_products(Words& sums, std::int32_t a, const Words& b) {
    sums += reinterpret_cast<Words>(
        _mm512_madd_epi16(_mm512_set1_epi32(a), reinterpret_cast<__m512i>(b)));
  }

  template <class Kernel, class... Args>
  DBL_AVX512 __attribute__((flatten)) static auto run(Args&&... args) {
    return Kernel::template run<Avx512>(std::forward<Args>(args)...);
  }
};
#endif

template <class Kernel, class... Args>
auto run([[maybe_unused]] Level level, Args&&... args) {
#ifdef __x86_64__
  if (level >= Level::avx512bw) return Avx512::run<Kernel>(std::forward<Args>(args)...);
  if (level == Level::avx2) return Avx2::run<Kernel>(std::forward<Args>(args)...);
#endif
  return Baseline::run<Kernel>(std::forward<Args>(args)...);
}

/// The kernel that calls a lambda, for run_lambda().
template <class Body>
struct Inlined {
  template <class Isa>
  DBL_KERNEL static void run(const Body& body) {
    body(Isa());
  }
};

/// Runs a kernel that is written as `[&](auto isa) DBL_LAMBDA { ... }`.
template <class Body>
void run_lambda(Level level, const Body& body) {
  run<Inlined<Body>>(level, body);
}

/// Bit i is set when values[i] <= limit.
template <class Isa, std::size_t Count>
DBL_KERNEL std::uint64_t mask_at_most(const float* values, float limit) {
  std::uint64_t mask = 0;
  DBL_UNROLL
  for (std::size_t i = 0; i < Count; i += lanes<float, Isa>)
    mask |= std::uint64_t{Isa::at_most(values + i, limit)} << i;
  return mask;
}

/// The kernel that sets a bit for each of 64 values that is at most the limit.
struct LanesAtMost {
  template <class Isa>
  DBL_KERNEL static std::uint64_t run(const float* values, float limit) {
    return mask_at_most<Isa, 64>(values, limit);
  }
};

}  // namespace dbl::simd
