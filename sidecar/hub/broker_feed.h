#pragma once

#include <atomic>

#include "sidecar/global/broker.h"
#include "sidecar/hub/reception.h"

namespace sketchcar {

/// Gives a hub every frame in JetStream, in order, and tells released edges what it objects to.
/// step() is for one thread; the rest is safe on any.
class BrokerFeed {
 public:
  /// The references must outlive this.
  BrokerFeed(const LinkSettings& link, Millis max_age, Reception& reception)
      : link_(link), max_age_(max_age), reception_(reception) {}

  /// Waits a moment for a frame, and returns how long to wait before the next time.
  Millis step();

  std::string name() const { return Broker::name_of(link_.url); }
  std::string error() const { return trouble_.cause(); }
  /// Whether it has ever reached the end of the stream.
  bool has_rebuilt() const { return has_rebuilt_; }
  /// Asks the broker whether the hub has applied all that the stream holds now.
  bool is_current() const;

 private:
  Status advance();
  Status connect();
  Status provide_stream(Broker& broker);
  void take(const Broker::StoredFrame& frame);
  Status check_for_stall();
  Status send_notices();
  void set_broker(std::shared_ptr<Broker> broker);

  const LinkSettings& link_;
  const Millis max_age_;
  Reception& reception_;
  Trouble trouble_{"the hub is not receiving frames", "the hub is receiving frames again"};
  std::atomic<std::uint64_t> applied_ = 0;  // The number in the stream of the last frame taken.
  std::atomic<bool> has_rebuilt_ = false;

  // For the thread of step().
  Caller::Steady::time_point provided_at_;
  std::int64_t stream_created_ = 0;
  std::uint64_t backlog_end_ = 0;  // Frames up to this one were waiting when the connection was made.
  Millis shortfall_ = 0;           // Of the stream's max_age, as last logged.
  int idle_waits_ = 0;
  bool was_behind_ = false;
  std::map<std::string, frames::Reply> notices_;  // For each edge whose latest frame met an objection.

  mutable std::mutex mutex_;  // Guards the setting of the next, and its reading by other threads.
  std::shared_ptr<Broker> broker_;
};

}  // namespace sketchcar
