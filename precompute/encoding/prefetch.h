#pragma once

#include <algorithm>
#include <cstddef>

namespace sketchcar {

/// Starts to bring `size` bytes into the cache, or the first kilobyte of more. Any address is safe.
inline void prefetch_bytes(const void* start, std::size_t size) {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kMost = 1024;
  const auto* const bytes = static_cast<const char*>(start);
  size = std::min(size, kMost);
  for (std::size_t at = 0; at < size; at += kLine) __builtin_prefetch(bytes + at);
  if (size > 0) __builtin_prefetch(bytes + size - 1);
  // GCC takes a function that only prefetches for one without effects, and drops the calls to it.
  asm volatile("");
}

}  // namespace sketchcar
