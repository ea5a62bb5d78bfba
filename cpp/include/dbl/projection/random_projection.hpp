// A seeded linear map to fewer dimensions that keeps squared lengths on average.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "dbl/parallel.hpp"
#include "dbl/projection/random_matrix.hpp"
#include "dbl/simd/hadamard_kernel.hpp"
#include "dbl/simd/tile.hpp"

namespace dbl {

/// A seeded random linear map. It stores O(components) and is safe to share among threads. Each
/// apply() writes row-major rows x components, and no row depends on the others or on the threads.
class RandomProjection {
 public:
  RandomProjection(ProjectionKind kind, std::uint64_t seed, std::size_t columns,
                   std::size_t components, simd::Level level = simd::active_level())
      : columns_(columns),
        components_(components),
        matrix_(kind, seed, columns, components, level) {
    detail::require(columns > 0 && components > 0, "a projection needs columns and components");
  }

  template <class T>
  void apply(const DenseRows<T>& rows, T* out, const Execution& execution = {}) const {
    detail::require(rows.columns == columns_, "the rows have the wrong number of columns");
    if (matrix_.kind() == ProjectionKind::hadamard) return by_transform(rows, out, execution);
    // Each task generates the whole matrix, so tasks are as long as the cache allows, and even.
    const std::size_t threads = execution.thread_count();
    const std::size_t tasks = detail::round_up(rows.size() / 1536 + 1, threads);
    const std::size_t grain = detail::round_up(rows.size() / tasks + 1, simd::tile_rows);
    parallel_blocks(
        execution, rows.size(), grain, [] { return Slab<T>(); },
        [&](Slab<T>& slab, std::size_t begin, std::size_t end) {
          by_product(DenseRows<T>{rows[begin].data(), end - begin, columns_},
                     out + begin * components_, slab);
        });
  }

  /// Works in the precision of `out`, in time that follows entries x components.
  template <class T>
  void apply(const SparseRows& rows, T* out, const Execution& execution = {}) const {
    parallel_blocks(
        execution, rows.size(), 16, [] { return Slab<T>(); },
        [&](Slab<T>& slab, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i)
            by_entries(rows[i], out + i * components_, slab);
        });
  }

 private:
  // A slab of the matrix fits the L2 cache.
  static constexpr std::size_t slab_width = 512;
  static constexpr std::size_t slab_bytes = std::size_t{512} * 1024;

  /// One thread's scratch: a block of the matrix, and the sums of its products with some rows.
  template <class T>
  struct Slab {
    simd::Buffer<float> entries = simd::Buffer<float>(slab_width);
    simd::Buffer<T> panels;
    simd::Buffer<T> sums;
  };

  std::size_t width_from(std::size_t first) const {
    return detail::round_up(std::min(slab_width, components_ - first),
                            detail::RandomMatrix::run_length);
  }

  template <class T>
  T scale() const {
    return static_cast<T>(1 / std::sqrt(static_cast<double>(components_)));
  }

  template <class T>
  void write_scaled(const T* sums, std::size_t first, T* out) const {
    const T factor = scale<T>();
    for (std::size_t t = 0; t < std::min(slab_width, components_ - first); ++t)
      out[first + t] = sums[t] * factor;
  }

  template <class T>
  void by_product(const DenseRows<T>& rows, T* out, Slab<T>& slab) const {
    for (std::size_t first = 0; first < components_; first += slab_width) {
      const std::size_t width = width_from(first);
      const std::size_t most = std::min<std::size_t>(slab_bytes / sizeof(T) / width, 1024);
      slab.sums.assign(rows.size() * width, 0);
      for (std::size_t column = 0; column < columns_; column += most) {
        checkpoint();
        const std::size_t depth = std::min(most, columns_ - column);
        fill_panels(column, depth, first, slab);
        const simd::TileJob<T> job{rows.values + column, rows.size(), columns_,
                                   slab.panels.data(),   width,       depth};
        const simd::Products<T> products{{slab.sums.data(), width, slab.sums.data(), width}};
        simd::run<simd::Tiles>(matrix_.level(), job, products);
      }
      for (std::size_t i = 0; i < rows.size(); ++i)
        write_scaled(&slab.sums[i * width], first, out + i * components_);
    }
  }

  template <class T>
  void fill_panels(std::size_t column, std::size_t depth, std::size_t first, Slab<T>& slab) const {
    const std::size_t width = width_from(first);
    const std::size_t panel = simd::panel_width<T>(matrix_.level());
    slab.panels.resize(width * depth);
    for (std::size_t j = 0; j < depth; ++j) {
      matrix_.generate(column + j, first, width, slab.entries.data());
      for (std::size_t t = 0; t < width; t += panel)
        std::copy_n(&slab.entries[t], panel, &slab.panels[t * depth + j * panel]);
    }
  }

  /// The kernel that adds a multiple of a row of the matrix to some sums.
  struct AddMultiple {
    template <class Isa, class T>
    DBL_KERNEL static void run(T value, const float* entries, std::size_t count, T* sums) {
      using Floats = typename simd::VectorOf<float, simd::lanes<T, Isa> * sizeof(float)>::Type;
      for (std::size_t t = 0; t < count; t += simd::lanes<T, Isa>) {
        Floats narrow;
        simd::Vector<T, Isa> sum;
        simd::load(narrow, entries + t);
        simd::load(sum, sums + t);
        simd::Products<T>::template add<Isa>(sum, value,
                                             __builtin_convertvector(narrow, simd::Vector<T, Isa>));
        simd::store(sums + t, sum);
      }
    }
  };

  template <class T>
  void by_entries(const SparseRow& row, T* out, Slab<T>& slab) const {
    for (std::size_t first = 0; first < components_; first += slab_width) {
      const std::size_t width = width_from(first);
      slab.sums.assign(width, 0);
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (i % 4096 == 0) checkpoint();
        matrix_.generate(static_cast<std::size_t>(row.columns[i]), first, width,
                         slab.entries.data());
        simd::run<AddMultiple>(matrix_.level(), static_cast<T>(row.values[i]), slab.entries.data(),
                               width, slab.sums.data());
      }
      write_scaled(slab.sums.data(), first, out);
    }
  }

  template <class T>
  void by_transform(const DenseRows<T>& rows, T* out, const Execution& execution) const {
    // Padding a short transform only repeats its result, so the first copy is still right.
    const std::size_t order = std::max<std::size_t>(matrix_.order(), 16);
    simd::Buffer<T> signs(columns_);
    for (std::size_t j = 0; j < columns_; ++j)
      signs[j] = matrix_.is_negated(j) ? -scale<T>() : scale<T>();
    parallel_blocks(
        execution, rows.size(), 1 + 262144 / order, [&] { return simd::Buffer<T>(order); },
        [&](simd::Buffer<T>& spectrum, std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) {
            simd::run<simd::Hadamard>(matrix_.level(), rows[i].data(), signs.data(), columns_,
                                      spectrum.data(), order);
            for (std::size_t t = 0; t < components_; ++t)
              out[i * components_ + t] = spectrum[matrix_.frequency(t)];
          }
        });
  }

  std::size_t columns_;
  std::size_t components_;
  detail::RandomMatrix matrix_;
};

}  // namespace dbl
