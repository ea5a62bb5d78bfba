// Sums of the products of bytes, four to a word: signed ones in `a`, and unsigned ones in `b`.
//
// A sum starts with start_byte_sums(), gains add_byte_products(), and is read after
// finish_byte_sums(). Without VNNI, x86 keeps it in two 16-bit halves, one for each pair of bytes.
// There a pair's products must add up to a 16-bit value, and so must each half in the end.
#pragma once

#include <cstdint>

#include "dbl/simd/dispatch.hpp"

namespace dbl::simd {

/// Whether the level has instructions for this. Otherwise 16-bit products are faster.
inline bool has_byte_products(Level level) { return level != Level::baseline; }

/// Whether a kernel that was chosen for VNNI or not has the vectors for it.
template <bool HasVnni, class Words>
inline constexpr bool fuses = HasVnni && sizeof(Words) == 64;

/// The word for start_byte_sums() that holds these starts of the two halves.
inline std::int32_t start_of_byte_sums(Level level, std::int32_t low, std::int32_t high) {
  if (level == Level::baseline || level == Level::avx512) return low + high;
  return static_cast<std::int16_t>(high) * 65536 + (low & 0xFFFF);
}

inline void start_byte_sums(Baseline::Words& sums, std::int32_t start) {
  sums = Baseline::Words{} + start;
}

inline void add_byte_products(Baseline::Words& sums, std::int32_t a, const Baseline::Words& b) {
  for (int shift = 0; shift < 32; shift += 8)
    sums += static_cast<std::int8_t>(a >> shift) * (b >> shift & 0xFF);
}

inline void finish_byte_sums(Baseline::Words& /*sums*/) {}

/// Only x86 has these.
template <class Words>
void fuse_byte_products(Words& sums, std::int32_t a, const Words& b) = delete;
template <class Words>
void fuse_pair_products(Words& sums, std::int32_t a, const Words& b) = delete;

#ifdef __x86_64__
DBL_AVX2 inline void start_byte_sums(Avx2::Words& sums, std::int32_t start) {
  sums = reinterpret_cast<Avx2::Words>(_mm256_set1_epi32(start));
}

DBL_AVX2 inline void add_byte_products(Avx2::Words& sums, std::int32_t a, const Avx2::Words& b) {
  const __m256i pairs = _mm256_maddubs_epi16(reinterpret_cast<__m256i>(b), _mm256_set1_epi32(a));
  // Around an intrinsic, GCC 12 copies the sums to other registers and back.
  __asm__("vpaddw %1, %0, %0" : "+x"(sums) : "x"(pairs));
}

DBL_AVX2 inline void finish_byte_sums(Avx2::Words& sums) {
  sums = reinterpret_cast<Avx2::Words>(
      _mm256_madd_epi16(reinterpret_cast<__m256i>(sums), _mm256_set1_epi16(1)));
}

DBL_AVX512 inline void start_byte_sums(Avx512::Words& sums, std::int32_t start) {
  sums = reinterpret_cast<Avx512::Words>(_mm512_set1_epi32(start));
}

DBL_AVX512 inline void add_byte_products(Avx512::Words& sums, std::int32_t a,
                                         const Avx512::Words& b) {
  const __m512i pairs = _mm512_maddubs_epi16(reinterpret_cast<__m512i>(b), _mm512_set1_epi32(a));
  __asm__("vpaddw %1, %0, %0" : "+v"(sums) : "v"(pairs));
}

DBL_AVX512 inline void finish_byte_sums(Avx512::Words& sums) {
  sums = reinterpret_cast<Avx512::Words>(
      _mm512_madd_epi16(reinterpret_cast<__m512i>(sums), _mm512_set1_epi16(1)));
}

/// VNNI multiplies and adds in one step, to 32 bits, and so needs no finish. In assembly, it needs
/// no kernels that are compiled for it.
DBL_AVX512 inline void fuse_byte_products(Avx512::Words& sums, std::int32_t a,
                                          const Avx512::Words& b) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(_mm512_set1_epi32(a)));
}

DBL_AVX512 inline void fuse_pair_products(Avx512::Words& sums, std::int32_t a,
                                          const Avx512::Words& b) {
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(_mm512_set1_epi32(a)), "v"(b));
}
#endif

}  // namespace dbl::simd
