// The matrix of a random projection. Any row is generated on demand from the seed, so none is
// stored.
//
// An entry hashes a 64-bit key of its row with a 32-bit word of its component.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include "dbl/points.hpp"
#include "dbl/random.hpp"
#include "dbl/simd/math.hpp"

namespace dbl {

enum class ProjectionKind : std::uint8_t {
  gaussian,  ///< independent standard normal entries
  sign,      ///< independent entries of 1 and -1
  hadamard,  ///< distinct columns of a Walsh-Hadamard matrix, with a random sign on each row
};

namespace detail {

/// A matrix with a row for each input column and entries of variance 1, in O(components) memory.
class RandomMatrix {
 public:
  /// Entries are generated in runs of this many, which keeps them independent of the vector width.
  static constexpr std::size_t run_length = 64;

  RandomMatrix(ProjectionKind kind, std::uint64_t seed, std::size_t rows, std::size_t components,
               simd::Level level)
      : kind_(kind),
        level_(level),
        row_seed_(random_bits(seed, 0)),
        low_(round_up(components, run_length), 0),
        high_(low_) {
    const std::uint64_t component_seed = random_bits(seed, 1);
    if (kind == ProjectionKind::hadamard) {
      while (order_ < std::max(rows, components)) order_ *= 2;
      sample_frequencies(component_seed, components);
      return;
    }
    for (std::size_t t = 0; t < low_.size(); ++t)
      low_[t] = static_cast<std::uint32_t>(random_bits(component_seed, t));
  }

  ProjectionKind kind() const { return kind_; }
  simd::Level level() const { return level_; }

  /// For the Hadamard kind, these return the size of the square matrix, the column of it that a
  /// component takes, and the sign of a row.
  std::size_t order() const { return order_; }
  std::size_t frequency(std::size_t component) const {
    return std::size_t{high_[component]} << 32 | low_[component];
  }
  bool is_negated(std::size_t row) const { return (random_bits(row_seed_, row) & 1) != 0; }

  /// Writes `count` entries of a row from component `first`; both are multiples of run_length.
  /// It is never inlined, so that every caller gets the same rounding.
  __attribute__((noinline)) void generate(std::size_t row, std::size_t first, std::size_t count,
                                          float* out) const {
    const std::uint64_t key = random_bits(row_seed_, row);
    if (kind_ == ProjectionKind::gaussian)
      return simd::run<Normals>(level_, key, &low_[first], count, out);
    if (kind_ == ProjectionKind::sign)
      return simd::run<Signs>(level_, key, &low_[first], count, out);
    simd::run<Walsh>(level_, row, is_negated(row), &low_[first], &high_[first], count, out);
  }

 private:
  static constexpr std::uint32_t sign_bit = 0x80000000U;
  static constexpr std::uint32_t bits_of_one = 0x3F800000U;

  /// Draws distinct frequencies, by Floyd's sampling without replacement.
  void sample_frequencies(std::uint64_t seed, std::size_t components) {
    std::unordered_set<std::uint64_t> taken;
    for (std::size_t t = 0; t < components; ++t) {
      const std::uint64_t newest = order_ - components + t;
      std::uint64_t drawn = random_bits(seed, t) % (newest + 1);
      if (taken.count(drawn) > 0) drawn = newest;
      taken.insert(drawn);
      low_[t] = static_cast<std::uint32_t>(drawn);
      high_[t] = static_cast<std::uint32_t>(drawn >> 32);
    }
  }

  /// Applies MurmurHash3's finaliser, with half of the key before each multiplication.
  template <class Words>
  DBL_KERNEL static void hash(Words& out, const std::uint32_t* words, std::uint64_t key) {
    simd::load(out, words);
    out += static_cast<std::uint32_t>(key);
    out = (out ^ (out >> 16)) * 0x85EBCA6BU + static_cast<std::uint32_t>(key >> 32);
    out = (out ^ (out >> 13)) * 0xC2B2AE35U;
    out ^= out >> 16;
  }

  /// The kernel that generates independent entries of 1 and -1.
  struct Signs {
    template <class Isa>
    DBL_KERNEL static void run(std::uint64_t key, const std::uint32_t* words, std::size_t count,
                               float* out) {
      for (std::size_t t = 0; t < count; t += simd::lanes<float, Isa>) {
        simd::Vector<std::uint32_t, Isa> bits;
        hash(bits, words + t, key);
        simd::store(out + t,
                    reinterpret_cast<simd::Vector<float, Isa>>((bits & sign_bit) | bits_of_one));
      }
    }
  };

  /// The kernel that generates entries of a Walsh-Hadamard matrix.
  struct Walsh {
    template <class Isa>
    DBL_KERNEL static void run(std::uint64_t row, bool negated, const std::uint32_t* low,
                               const std::uint32_t* high, std::size_t count, float* out) {
      const std::uint32_t one = negated ? sign_bit | bits_of_one : bits_of_one;
      for (std::size_t t = 0; t < count; t += simd::lanes<float, Isa>) {
        simd::Vector<std::uint32_t, Isa> parity;
        simd::Vector<std::uint32_t, Isa> upper;
        simd::load(parity, low + t);
        simd::load(upper, high + t);
        parity = (parity & static_cast<std::uint32_t>(row)) ^
                 (upper & static_cast<std::uint32_t>(row >> 32));
        DBL_UNROLL
        for (unsigned shift = 16; shift > 0; shift /= 2) parity ^= parity << shift;
        simd::store(out + t, reinterpret_cast<simd::Vector<float, Isa>>((parity & sign_bit) ^ one));
      }
    }
  };

  /// The Box-Muller kernel for normal entries. Components t and t + 32 of a run share a radius.
  struct Normals {
    template <class Isa>
    DBL_KERNEL static void run(std::uint64_t key, const std::uint32_t* words, std::size_t count,
                               float* out) {
      for (std::size_t first = 0; first < count; first += run_length) {
        DBL_UNROLL
        for (std::size_t t = 0; t < run_length / 2; t += simd::lanes<float, Isa>) {
          pair<Isa>(key, words + first + t, out + first + t);
        }
      }
    }

    template <class Isa>
    DBL_KERNEL static void pair(std::uint64_t key, const std::uint32_t* words, float* out) {
      using Floats = simd::Vector<float, Isa>;
      using Words = simd::Vector<std::uint32_t, Isa>;
      using Integers = simd::Vector<std::int32_t, Isa>;
      Words first;
      Words second;
      hash(first, words, key);
      hash(second, words + run_length / 2, key);
      // The draw is strictly inside (0, 1), so no entry is zero. The top bits give the signs.
      Floats radius =
          __builtin_convertvector(reinterpret_cast<Integers>((first & ~sign_bit) | 1), Floats) *
          0x1.FFFFFEp-32F;
      simd::take_log2(radius);
      radius *= -simd::ln_two;
      Isa::take_root(radius);
      // The angle is taken from a quadrant's diagonal. Within pi / 4, short series suffice.
      const Floats angle =
          __builtin_convertvector(reinterpret_cast<Integers>(second << 1), Floats) *
          (0.785397F * 0x1p-31F);
      const Floats square = angle * angle;
      const Floats sine =
          angle * (1 + square * (-1.0F / 6 + square * (1.0F / 120 - square * (1.0F / 5040))));
      const Floats cosine =
          1 + square *
                  (-0.5F + square * (1.0F / 24 + square * (-1.0F / 720 + square * (1.0F / 40320))));
      first = (first & sign_bit) ^ reinterpret_cast<Words>(radius * (cosine - sine));
      second = (second & sign_bit) ^ reinterpret_cast<Words>(radius * (cosine + sine));
      simd::store(out, reinterpret_cast<Floats>(first));
      simd::store(out + run_length / 2, reinterpret_cast<Floats>(second));
    }
  };

  ProjectionKind kind_;
  simd::Level level_;
  std::uint64_t row_seed_;
  std::size_t order_ = 1;
  std::vector<std::uint32_t> low_;  // each component's word, or the low half of its frequency
  std::vector<std::uint32_t> high_;
};

}  // namespace detail
}  // namespace dbl
