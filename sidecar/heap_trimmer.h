#pragma once

#include <malloc.h>

#include <chrono>

namespace sketchcar {

/// Gives freed memory back to the system now and then. By itself glibc returns only the top of each heap, so
/// the process would stay as large as backfill or the largest query once made it.
class HeapTrimmer {
 public:
  /// Left alone, glibc raises both thresholds after a large query, and each thread then keeps as much.
  HeapTrimmer() {
    constexpr int kLargeBytes = 2 << 20;
    mallopt(M_MMAP_THRESHOLD, kLargeBytes);
    mallopt(M_TRIM_THRESHOLD, kLargeBytes / 2);  // Even malloc_trim() leaves the top of a thread's heap.
  }

  void tick() {
    constexpr std::chrono::seconds kInterval(1);
    // Trimming walks every free block, and may take no more than this share of the time.
    constexpr int kPauseOverWork = 200;
    const auto began = std::chrono::steady_clock::now();
    if (began < due_) return;
    malloc_trim(0);
    const auto ended = std::chrono::steady_clock::now();
    due_ = ended + kInterval +
           std::min<std::chrono::nanoseconds>((ended - began) * kPauseOverWork, std::chrono::minutes(1));
  }

 private:
  std::chrono::steady_clock::time_point due_;
};

}  // namespace sketchcar
