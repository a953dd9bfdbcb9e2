#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "sidecar/security/admitted_callers.h"
#include "sidecar/security/own_view.h"
#include "sidecar/support/ticker.h"

namespace sketchcar {

/// Admits to local state only those callers whom upstream shows the same as it shows Sketchcar.
/// A verdict lasts four seconds, or through an outage and a restart in one. Safe on any thread.
class Access {
 public:
  /// `folder` may be null. It and the references must outlive this. Destruction waits for the requests that
  /// `upstream` has under way.
  Access(const Engine& engine, HttpClient& upstream, const DataFolder* folder, Clock clock);

  /// Waits for a probe, and for three seconds at most, only if the caller has been away for a while.
  /// Fails with kUnavailable where there is no verdict. The message is fit for anyone.
  Status check(const HttpRequest& request);

 private:
  struct Verdict {
    bool is_admitted = false;
    bool may_look_up = false;
    std::uint64_t generation = 0;  ///< Of the finding that it was compared with.
    Millis time = 0;               ///< When the probe began.
  };
  struct Entry {
    std::optional<Verdict> verdict;
    bool is_pending = false;  ///< Queued, or being probed.
    bool has_been_recalled = false;
    Millis queued_at = 0;
  };

  Status check_caller(const Identity& caller, bool looks_up);
  /// Null where there is no room for a new caller. Requires `mutex_`, like the next.
  Entry* entry_for(const Identity::Digest& digest, Millis now);
  void evict();
  void work(const std::stop_token& stop);
  /// Nothing in an outage, or while nobody is admitted.
  std::optional<Verdict> judge(const Identity& caller);

  HttpClient& upstream_;
  const Clock clock_;
  OwnView own_;
  AdmittedCallers admitted_;

  std::mutex mutex_;  // Guards the next three.
  std::map<Identity::Digest, Entry> entries_;
  std::deque<Identity> queue_;
  Millis newcomers_paid_until_ = kStartOfTime;
  std::condition_variable_any queued_;
  std::condition_variable judged_;

  Ticker polling_;
  std::vector<std::jthread> workers_;
};

}  // namespace sketchcar
