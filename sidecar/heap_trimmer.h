#pragma once

#include <malloc.h>

#include <chrono>

namespace sketchcar {

/// Gives freed memory back to the system now and then. By itself glibc returns only the top of each heap, so
/// the process would stay as large as backfill or the largest query once made it.
class HeapTrimmer {
 public:
  void tick() {
    constexpr std::chrono::seconds kInterval(3);
    // Trimming walks every free block, and may take no more than this share of the time.
    constexpr int kPauseOverWork = 500;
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
