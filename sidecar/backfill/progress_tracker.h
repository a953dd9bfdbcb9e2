#pragma once

#include <mutex>

#include "sidecar/backfill/backfiller.h"

namespace sketchcar {

/// Keeps backfill's progress, and logs it: a long backfill every few seconds, a short one not at all, and a
/// failure once for as long as it stays the same. `now` is on any steady clock. Safe on any thread.
class ProgressTracker {
 public:
  BackfillProgress progress() const;

  void note_request(Millis now);
  void note_success(std::uint64_t samples, const StoreStatus& left, Millis now);
  void note_failure(std::uint64_t samples, const std::string& error);
  void note_nothing_missing(Millis now);

 private:
  /// From when something went missing until nothing is.
  struct Run {
    Millis start = 0;
    Millis last_logged = 0;
    std::uint64_t samples = 0;
  };

  mutable std::mutex mutex_;
  BackfillProgress progress_;
  Run run_;
};

}  // namespace sketchcar
