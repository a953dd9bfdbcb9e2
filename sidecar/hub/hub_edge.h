#pragma once

#include <condition_variable>
#include <shared_mutex>

#include "config/settings.h"
#include "precompute/global/edge_copy.h"
#include "sidecar/http/caller.h"

namespace sketchcar {

/// A hub's way to its edges. Safe on any thread.
class Downlink {
 public:
  virtual ~Downlink() = default;
  /// Does not wait. An order may still be lost.
  virtual Status send(const std::string& edge_id, const wire::Order& order) = 0;
};

/// All that a hub knows of one edge. Safe on any thread.
class HubEdge {
 public:
  struct State {
    std::optional<wire::Hello> hello;  ///< It has no `started_at` if it was read from a released edge's rows.
    std::int64_t instance = 0;
    std::optional<Millis> heard_at;
    bool is_listed = false;     ///< Otherwise only its history is left.
    bool is_connected = false;  ///< It takes calls.
    bool is_released = false;   ///< It is of the first release, and only pushes.
    std::string why_lost;
    Millis failed_at = kStartOfTime;  ///< When a call last went unanswered.
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
    std::uint64_t answer_bytes = 0;
    std::uint64_t resyncs = 0;
    std::int64_t readable_instance = 0;  ///< The process whose next frame could be read, if any.
    bool needs_wishes = false;
    bool needs_new_epoch = false;
    std::uint64_t unacknowledged_wishes = 0;
    bool is_saved = true;  ///< Whether the log has `hello`.
  };

  /// A call that is under way or done. It is cancelled when the last copy goes.
  struct Call;
  using CallPtr = std::shared_ptr<Call>;

  HubEdge(std::string edge_id, const HubSettings& settings, Clock clock);

  const std::string& id() const { return id_; }
  State state() const;
  void update(const std::function<void(State&)>& change);
  bool is_connected() const;
  bool is_alive() const;
  void note_heard();
  /// Fails the calls under way.
  void disconnect(const std::string& why);
  bool has_calls() const;

  /// `downlink` and this edge must outlive the result.
  CallPtr call(wire::Call call, Downlink& downlink);
  void take_answer(const wire::Report& report);
  /// Fails with kUnavailable, saying what became of the edge, once it is lost or silent, or `patience` has
  /// passed since the call began; or with kTimeout once `is_overdue`. The result lasts as long as the call.
  Result<const wire::Answer*> wait_for(Call& call, Millis patience, const std::function<bool()>& is_overdue);

  /// For when changes at the site may have gone untold. A released edge tells all again by itself.
  void doubt_copy();

  std::shared_mutex copy_mutex;  ///< Guards the next.
  EdgeCopy copy;

 private:
  std::string why_not_called() const;  // Requires `mutex_`.

  const std::string id_;
  const Millis silence_limit_;
  const Clock clock_;
  mutable std::mutex mutex_;  // Guards the rest, and each Call until it is done.
  std::condition_variable call_ended_;
  State state_;
  Caller::Steady::time_point heard_moment_;
  std::map<std::uint64_t, Call*> calls_;
  std::uint64_t last_call_;
};

}  // namespace sketchcar
