// Memory for the operands of kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace dbl::simd {

/// Asks Linux to back a large block with huge pages, as NumPy does. Faulting in small pages takes
/// longer than filling them.
inline void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{1} << 21;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(block) % page;
  if (bytes >= 2 * page)
    madvise(static_cast<char*>(block) + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
#endif
}

/// An allocator that aligns to cache lines, so no load straddles two, and does not zero numbers.
template <class T>
struct BufferAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  static constexpr std::align_val_t line{64};

  BufferAllocator() = default;
  template <class U>
  BufferAllocator(const BufferAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    void* const block = ::operator new(count * sizeof(T), line);
    prefer_huge_pages(block, count * sizeof(T));
    return static_cast<T*>(block);
  }
  void deallocate(T* pointer, std::size_t /*count*/) { ::operator delete(pointer, line); }
  template <class U>
  void construct(U* pointer) {
    ::new (static_cast<void*>(pointer)) U;
  }
  bool operator==(const BufferAllocator& /*other*/) const { return true; }
  bool operator!=(const BufferAllocator& /*other*/) const { return false; }
};

template <class T>
using Buffer = std::vector<T, BufferAllocator<T>>;

}  // namespace dbl::simd
