#pragma once

#include <atomic>
#include <functional>

#include "precompute/global/edge.h"
#include "sidecar/engine/engine.h"
#include "sidecar/global/hub_link.h"
#include "sidecar/global/transmit_status.h"
#include "sidecar/global/trouble.h"

namespace sketchcar {

/// Carries an edge's frames to its hub, and takes up the hub's plan.
/// step() is for one thread; the rest is safe on any.
class Transmitter {
 public:
  /// Puts a hub's plan into the engine's setup.
  using Adopt = std::function<Status(const HubPlan&)>;

  /// The references must outlive this.
  Transmitter(const TransmitSettings& settings, std::unique_ptr<HubLink> link, Engine& engine, Adopt adopt,
              Clock clock);

  /// Sends a frame if one is due, and returns how long to wait before the next time.
  Millis step();
  void abort() { link_->abort(); }
  TransmitStatus status() const;

 private:
  void follow(std::shared_ptr<const EngineSetup> setup);
  Status send(const std::string& frame);
  Status heed(const FrameReply& reply);
  Status adopt(const FrameReply& reply);
  void heed_notices();

  const TransmitSettings& settings_;
  const std::unique_ptr<HubLink> link_;
  Engine& engine_;
  const Adopt adopt_;
  const Clock clock_;
  Edge edge_;

  std::shared_ptr<const EngineSetup> followed_;
  Millis backoff_ = 0;
  Millis refused_at_ = 0;

  Trouble outage_{"frames do not reach the hub, and wait here", "frames reach the hub again"};
  Trouble refusal_{"the hub does not take this edge's frames", "the hub takes this edge's frames again"};
  std::atomic<std::uint64_t> frames_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> resyncs_ = 0;
};

}  // namespace sketchcar
