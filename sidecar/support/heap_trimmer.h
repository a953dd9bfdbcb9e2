#pragma once

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <fstream>
#include <limits>

#include "config/settings.h"
#include "promql/model/spare_blocks.h"

namespace sketchcar {

/// Gives freed memory back to the system now and then. By itself glibc returns only the top of each heap, so
/// the process would stay as large as backfill or the largest query once made it.
class HeapTrimmer {
 public:
  HeapTrimmer() { keep_room_for(0); }

  /// glibc would make eight heaps a core, and each keeps some of what was freed. Call it before threads
  /// start.
  static void limit_heaps() { mallopt(M_ARENA_MAX, kMostHeaps); }

  /// How much the memory limit leaves for requests. Safe on any thread.
  void note_room(std::size_t bytes) { room_bytes_ = bytes; }

  bool is_due() const { return std::chrono::steady_clock::now() >= due_; }
  /// `series` is how many are held.
  void trim(std::size_t series) {
    constexpr std::chrono::seconds kInterval(1);
    // Trimming walks every free block, and may take no more than this share of a core. It is charged only
    // its own CPU time, or a busy machine would put off the next trim while the heap grows.
    constexpr int kPauseOverWork = 200;
    const std::chrono::nanoseconds began = thread_cpu_time();
    keep_room_for(series);
    // The next dashboard would take the pages back, at a cost that shows only beside so little data.
    if (anonymous_bytes() > std::min(room_bytes_ / 4, 24 * kMebibyte)) malloc_trim(0);
    const std::chrono::nanoseconds pause = (thread_cpu_time() - began) * kPauseOverWork;
    due_ = std::chrono::steady_clock::now() + kInterval +
           std::min<std::chrono::nanoseconds>(pause, std::chrono::minutes(1));
  }

 private:
  static constexpr int kMostHeaps = 16;

  static std::size_t anonymous_bytes() {
    std::size_t mapped = 0;
    std::size_t resident = 0;
    std::size_t shared = 0;
    const bool is_known =
        static_cast<bool>(std::ifstream("/proc/self/statm") >> mapped >> resident >> shared);
    return is_known ? (resident - shared) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) : SIZE_MAX;
  }

  static std::chrono::nanoseconds thread_cpu_time() {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }

  /// Left alone, glibc raises both thresholds after a large query, and each thread then keeps as much: even
  /// malloc_trim() leaves the top of a thread's heap. But a read of every series needs a few words for each,
  /// and would take twice as long if their pages were new every time. So a thread may keep that much,
  /// unless room is short.
  void keep_room_for(std::size_t series) {
    constexpr std::size_t kBytesPerSeries = 6 * sizeof(double);
    constexpr std::size_t kLeastBytes = 128 << 10;
    const std::size_t most = std::max(room_bytes_ / 4 / kMostHeaps, kLeastBytes);
    limit_spare_blocks(room_bytes_ / 8);
    const std::size_t kept = std::clamp(series * kBytesPerSeries, 3 * kMebibyte, 16 * kMebibyte);
    mallopt(M_MMAP_THRESHOLD, static_cast<int>(std::min(std::max(kept / 4, 2 * kMebibyte), most)));
    mallopt(M_TRIM_THRESHOLD, static_cast<int>(std::min(kept, most)));
  }

  std::atomic<std::size_t> room_bytes_ = std::numeric_limits<std::size_t>::max();
  std::chrono::steady_clock::time_point due_;
};

}  // namespace sketchcar
