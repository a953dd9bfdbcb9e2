#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "precompute/store.h"

namespace sketchcar {

/// A pass of upkeep visits every series, however little is due. While a sender works off a backlog something
/// is always due, so fewer and longer passes take about half the CPU, and leave the rest to that sender.
class MaintenancePacer {
 public:
  static constexpr Millis kTick = 100;
  /// However long the backlog, no more ticks than this go by in a row without a pass.
  static constexpr int kMostSkipped = 9;

  explicit MaintenancePacer(std::size_t memory_limit_bytes) : memory_limit_bytes_(memory_limit_bytes) {}

  /// Asked on each tick.
  bool should_skip(const StoreStatus& status) {
    constexpr Millis kRacing = 50 * kTick;
    const std::optional<Millis> before = std::exchange(stream_time_, status.stream_time);
    const bool is_racing = before && stream_time_ && *stream_time_ - *before > kRacing;
    // Upkeep is also what frees samples and enforces the limit.
    const bool skips = is_racing && status.total_bytes() < memory_limit_bytes_ / 2 && skipped_ < kMostSkipped;
    skipped_ = skips ? skipped_ + 1 : 0;
    return skips;
  }

 private:
  std::size_t memory_limit_bytes_;
  std::optional<Millis> stream_time_;
  int skipped_ = 0;
};

}  // namespace sketchcar
