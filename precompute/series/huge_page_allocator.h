#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>

namespace sketchcar {

/// For a hash table with an entry for each series. With a million of them, every probe would otherwise miss
/// the processor's cache of pages as well. Only the huge pages that lie wholly inside a block are asked for,
/// so it takes no more memory, and where the kernel has none, nothing changes.
template <typename T>
struct HugePageAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  HugePageAllocator() = default;
  template <typename Other>
  HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}  // NOLINT(google-explicit-constructor)

  T* allocate(std::size_t count) {
    constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
    T* const block = std::allocator<T>().allocate(count);
    void* start = block;
    std::size_t bytes = count * sizeof(T);
    if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr)
      madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
    return block;
  }
  void deallocate(T* block, std::size_t count) { std::allocator<T>().deallocate(block, count); }

  friend bool operator==(HugePageAllocator, HugePageAllocator) { return true; }
};

}  // namespace sketchcar
