#pragma once

#include <map>
#include <memory>
#include <optional>

#include "precompute/global/frame.h"
#include "precompute/store.h"

namespace sketchcar {

struct EdgeOptions {
  std::string id;
  std::int64_t instance = 0;  ///< Must differ from process to process.
  Millis interval = 5 * kSecond;
  double epsilon = 0;
  /// An epoch is ended after this long, which forgets old rows and lets a hub join a stream midway.
  Millis epoch_length = kHour;
  std::size_t max_frame_bytes = 512 << 10;
  Clock clock = system_now;
};

/// Decides what an edge sends to its hub, whatever the transport.
///
/// One frame is under way at a time, and it is offered again until a reply settles it. So each delta applies
/// to the copy that the hub acknowledged, and while the hub is slow or away, checks coalesce. What has not
/// been sent waits in the store as samples, for as long as add_streams() was told.
///
/// Threads: one at a time, but status() on any.
class Edge {
 public:
  struct Status {
    std::uint64_t plan_id = 0;
    FramePosition position;
    std::uint64_t checks = 0;
    std::uint64_t resyncs = 0;
    /// Every sample that the store has accepted has been through a check, and the hub has every frame.
    bool is_settled = false;
  };

  /// `store` must outlive this.
  Edge(Store& store, EdgeOptions options);
  ~Edge();

  /// Starts a new epoch. The store's plan must have been through add_streams() with the same `plan`. Until
  /// this is called, frames only ask the hub for its plan.
  void follow(HubPlan plan, std::map<std::string, std::string> external_labels);

  /// The frame to send now, if any. Runs a check when one is due, so call it many times in each interval.
  const std::string* next_frame();
  /// Takes a hub's word on any frame, and ignores it if it is out of date. Acting on kOtherPlan, and telling
  /// the user of kRefused, is up to the caller.
  void take_reply(const FrameReply& reply);
  /// For a transport that vouches for the frame under way itself.
  void acknowledge();
  /// Starts an epoch no lower than `least_epoch`.
  void resync(std::int64_t least_epoch = 0);

  Status status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
