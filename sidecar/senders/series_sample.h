#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "sidecar/senders/mark.h"

namespace sketchcar {

struct Feed;

/// What is remembered of one series, whichever replica wrote it.
struct TrackedSeries {
  const Mark* stored_as = nullptr;  ///< Null where it is not yet known, and if `has_own_label`.
  std::shared_ptr<Feed> feed;       ///< Null until it has been written in this run.
  Millis time = kStartOfTime;       ///< Of the last sample that was taken.
  Millis interval = 0;              ///< Between the last two, or 0.
  Millis seen_at = 0;
  bool is_shared = false;      ///< A standby has sent it too.
  bool has_own_label = false;  ///< Its values of the replica label are not those of twins.
};

/// Series by fingerprint: all of them while they fit, and then an even share. One owner at a time.
class SeriesSample {
 public:
  explicit SeriesSample(std::size_t capacity) : capacity_(capacity) {}

  bool empty() const { return series_.empty(); }
  /// Whether it is in the share.
  bool tracks(std::uint64_t fingerprint) const { return (fingerprint & mask_) == 0; }
  // The pointers last until the next add().
  TrackedSeries* find(std::uint64_t fingerprint);
  /// Finds or adds. Null if it is not in the share.
  TrackedSeries* add(std::uint64_t fingerprint, Millis now);

 private:
  void make_room(Millis now);

  std::size_t capacity_;
  std::uint64_t mask_ = 0;
  std::unordered_map<std::uint64_t, TrackedSeries> series_;
};

}  // namespace sketchcar
