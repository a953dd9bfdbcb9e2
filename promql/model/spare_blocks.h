#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace sketchcar {

// A query's large columns live for a millisecond, and new pages from the system cost more than all the work
// that is done on them. So they come from a reserve, whose first pages are ready even for the first visit
// after a quiet hour. Safe on any thread.

constexpr std::size_t kMostSpareBytes = 16 << 20;

void* take_block(std::size_t bytes);
void return_block(void* block, std::size_t bytes);
/// Keeps at most `bytes` from now on, and frees the pages that have lain unused for long. It starts with
/// none.
void limit_spare_blocks(std::size_t bytes);

template <typename T>
struct SpareBlockAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard library's name.

  T* allocate(std::size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) { return_block(block, count * sizeof(T)); }
  /// Growing leaves the new items unset, since they are about to be written.
  void construct(T* /*item*/) {}
  void construct(T* item, T value) { *item = value; }
  friend bool operator==(SpareBlockAllocator, SpareBlockAllocator) { return true; }
};

using ValueColumn = std::vector<double, SpareBlockAllocator<double>>;

inline void append(ValueColumn& column, std::span<const double> values) {
  column.resize(column.size() + values.size());
  // In GCC 12, std::ranges::copy is a plain loop.
  std::copy(values.begin(), values.end(), column.data() + column.size() - values.size());
}

}  // namespace sketchcar
