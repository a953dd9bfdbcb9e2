#pragma once

#include <malloc.h>

#include <algorithm>
#include <chrono>

namespace sketchcar {

/// Gives freed memory back to the system now and then. By itself glibc returns only the top of each heap, so
/// the process would stay as large as backfill or the largest query once made it.
class HeapTrimmer {
 public:
  HeapTrimmer() { keep_room_for(0); }

  /// `series` is how many are held.
  void tick(std::size_t series) {
    constexpr std::chrono::seconds kInterval(1);
    // Trimming walks every free block, and may take no more than this share of the time.
    constexpr int kPauseOverWork = 200;
    const auto began = std::chrono::steady_clock::now();
    if (began < due_) return;
    keep_room_for(series);
    malloc_trim(0);
    const auto ended = std::chrono::steady_clock::now();
    due_ = ended + kInterval +
           std::min<std::chrono::nanoseconds>((ended - began) * kPauseOverWork, std::chrono::minutes(1));
  }

 private:
  /// Left alone, glibc raises both thresholds after a large query, and each thread then keeps as much: even
  /// malloc_trim() leaves the top of a thread's heap. But a read of every series needs a few words for each,
  /// and would take twice as long if their pages were new every time. So a thread may keep that much.
  static void keep_room_for(std::size_t series) {
    constexpr std::size_t kMiB = 1 << 20;
    constexpr std::size_t kBytesPerSeries = 6 * sizeof(double);
    const std::size_t kept = std::clamp(series * kBytesPerSeries, kMiB, 16 * kMiB);
    mallopt(M_MMAP_THRESHOLD, static_cast<int>(std::max(kept / 4, 2 * kMiB)));
    mallopt(M_TRIM_THRESHOLD, static_cast<int>(kept));
  }

  std::chrono::steady_clock::time_point due_;
};

}  // namespace sketchcar
