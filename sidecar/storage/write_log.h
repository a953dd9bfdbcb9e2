#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "precompute/threads/locks.h"
#include "sidecar/storage/log_replay.h"

namespace sketchcar {

/// The write-ahead log: remote write requests as they came, in numbered segments.
/// Safe on any thread, but rotate(), drop_before() and close() are for one at a time.
class WriteLog {
 public:
  /// `folder` must outlive this. If no segment can be started now, each later call tries again.
  WriteLog(const DataFolder& folder, LogEnd end);
  ~WriteLog();

  /// To be shared from before a request is appended until it has been applied.
  FairSharedMutex& turnstile() { return turnstile_; }
  /// After success the request outlasts the process, and after the next sync() the machine.
  Status append(const HttpRequest& request, Millis received_at);
  Status sync();

  /// Returns the number of a segment such that every request before it has been applied.
  Result<std::int64_t> rotate();
  void drop_before(std::int64_t segment);
  /// Records that nothing was lost at the end. Nothing may be appended afterwards.
  Status close();

  /// How much a replay would have to read.
  std::uint64_t bytes() const { return bytes_; }

 private:
  struct Segment;
  Result<std::shared_ptr<Segment>> start_segment(std::int64_t number) const;
  Status ensure_segment();  // Requires `mutex_`.
  Status seal_predecessors();

  const DataFolder& folder_;
  std::atomic<std::uint64_t> bytes_;
  std::mutex syncing_;  // Held while syncing, sealing or removing. Locks are taken in this order.
  FairSharedMutex turnstile_;

  std::mutex mutex_;  // Guards the rest.
  std::int64_t number_;
  std::shared_ptr<Segment> current_;
  std::map<std::int64_t, std::uint64_t> unsealed_;
};

}  // namespace sketchcar
