#include "promql/model/spare_blocks.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <new>

namespace sketchcar {
namespace {

using Steady = std::chrono::steady_clock;

constexpr std::size_t kLeastBytes = 32 << 10;
constexpr std::size_t kHugePageBytes = 2 << 20;

constexpr std::size_t rounded_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/// One stretch of memory that stays with the process. Blocks go as low in it as they fit, so that the same
/// few pages serve one query after another.
class Reserve {
 public:
  /// Never destroyed, since a thread may return its blocks while the process exits.
  static Reserve& shared() {
    static Reserve* const reserve = new Reserve();
    return *reserve;
  }

  /// Null where there is no room.
  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    const std::size_t size = rounded_up(bytes, 64);
    std::size_t start = 0;
    auto next = taken_.begin();
    for (; next != taken_.end() && next->start < start + size; ++next) start = next->end;
    if (start + size > limit_) return nullptr;
    taken_.insert(next, {start, start + size});
    reached_ = std::max(reached_, start + size);
    return base_ + start;
  }

  /// Returns whether it was taken from here.
  bool give_back(void* block) {
    const std::size_t start =
        reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(base_);
    if (base_ == nullptr || start >= kMostSpareBytes) return false;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::lower_bound(taken_, start, {}, &Extent::start);
    taken_.erase(found);
    return true;
  }

  void limit(std::size_t bytes) {
    constexpr std::size_t kReadyBytes = 2 * kHugePageBytes;
    constexpr std::chrono::seconds kLongUnused(30);
    if (base_ == nullptr) return;
    const std::lock_guard lock(mutex_);
    limit_ = std::min(bytes, kMostSpareBytes) / kHugePageBytes * kHugePageBytes;
    const std::size_t ready = std::min(limit_, kReadyBytes);
    std::size_t unused = rounded_up(std::max(ready, std::min(reached_, limit_)), kHugePageBytes);
    for (const Extent extent : taken_) {
      free_pages(unused, extent.start / kHugePageBytes * kHugePageBytes);
      unused = std::max(unused, rounded_up(extent.end, kHugePageBytes));
    }
    free_pages(unused, kMostSpareBytes);
    madvise(base_, ready, MADV_POPULATE_WRITE);
    if (Steady::now() < reached_since_ + kLongUnused) return;
    reached_ = 0;
    reached_since_ = Steady::now();
  }

 private:
  struct Extent {
    std::size_t start;
    std::size_t end;
  };

  Reserve() {
    void* const mapped = mmap(nullptr, kMostSpareBytes + kHugePageBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return;
    const auto address = reinterpret_cast<std::uintptr_t>(mapped);
    base_ = static_cast<char*>(mapped) + (rounded_up(address, kHugePageBytes) - address);
    madvise(base_, kMostSpareBytes, MADV_HUGEPAGE);
  }

  void free_pages(std::size_t start, std::size_t end) {
    if (start < end) madvise(base_ + start, end - start, MADV_DONTNEED);
  }

  char* base_ = nullptr;
  std::mutex mutex_;           // Guards the rest.
  std::vector<Extent> taken_;  // In order.
  std::size_t limit_ = 0;
  std::size_t reached_ = 0;
  Steady::time_point reached_since_;
};

/// A vector that is not aligned takes twice as long to store. For a short column, aligning it would take
/// longer.
std::align_val_t alignment_for(std::size_t bytes) { return std::align_val_t{bytes >= 2048 ? 64U : 16U}; }

}  // namespace

void* take_block(std::size_t bytes) {
  void* const spare = bytes >= kLeastBytes ? Reserve::shared().take(bytes) : nullptr;
  return spare != nullptr ? spare : ::operator new(bytes, alignment_for(bytes));
}

void return_block(void* block, std::size_t bytes) {
  if (bytes < kLeastBytes || !Reserve::shared().give_back(block))
    ::operator delete(block, alignment_for(bytes));
}

void limit_spare_blocks(std::size_t bytes) { Reserve::shared().limit(bytes); }

}  // namespace sketchcar
