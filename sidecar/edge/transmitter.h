#pragma once

#include <deque>

#include "sidecar/edge/hub_link.h"
#include "sidecar/edge/own_site.h"
#include "sidecar/edge/released_hub.h"
#include "sidecar/global/trouble.h"

namespace sketchcar {

/// Pushes the streams that hubs wish for. One frame is under way at a time, and is offered until it is safe.
/// step() is for one thread; the rest is safe on any.
class Transmitter {
 public:
  struct Progress {
    std::uint64_t plan_id = 0;  ///< 0 until it has heard a hub's wishes.
    std::uint64_t frames = 0;   ///< Those acknowledged, like the bytes.
    std::uint64_t bytes = 0;
    std::uint64_t resyncs = 0;  ///< Those that a hub asked for.
    std::string error;
    bool is_settled = false;
  };

  /// `head` names the edge. The references must outlive this.
  Transmitter(const Settings& settings, Engine& engine, const Api& api, HubLink& link, wire::Report head,
              Caller caller, Clock clock);

  void take(const wire::Wishes& wishes, const std::string& reply_to);
  void introduce(const wire::Hello& hello);
  /// Makes it speak as the first release did, until there are wishes.
  void suspect_released_hub();
  /// Sends a frame if one is due, and returns how long to wait before the next time.
  Millis step();
  Progress progress() const;

 private:
  void follow_news();
  void adopt(const wire::Wishes& wishes, const std::string& reply_to);
  void check(const StreamProgress& progress);
  std::vector<std::string> frames_for(const Shipment& shipment, Millis now);
  Status send_next();
  Status heed_released(std::string_view reply);

  const Settings& settings_;
  Engine& engine_;
  const Api& api_;
  HubLink& link_;
  const Caller caller_;
  const Clock clock_;
  Trouble trouble_{"frames do not reach the hub, and wait here", "frames reach the hub again"};

  // For the thread of step().
  wire::Report head_;  // Of the last frame made.
  Pusher pusher_;
  std::optional<FrameCoder> coder_;
  std::optional<ReleasedHub> released_;
  PrometheusVersion version_;
  std::deque<std::string> outbox_;
  Millis epoch_began_ = 0;
  Millis checked_at_ = kStartOfTime;
  Millis pushed_until_ = kStartOfTime;
  StreamProgress checked_;
  bool is_due_ = false;
  bool has_asked_upstream_ = false;  // Whether the last check could.
  Millis backoff_ = 0;

  mutable std::mutex mutex_;  // Guards the rest.
  std::deque<std::pair<wire::Wishes, std::string>> wishes_;
  wire::Hello hello_;
  bool suspects_released_ = false;
  Progress progress_;
  std::optional<std::uint64_t> delivered_writes_;  // Where it has streams.
};

}  // namespace sketchcar
