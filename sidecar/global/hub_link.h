#pragma once

#include <memory>
#include <optional>

#include "config/settings.h"
#include "precompute/global/frame.h"

namespace sketchcar {

constexpr std::string_view kFramesPath = "/sketchcar/v1/frames";
constexpr const char* kFrameContentType = "application/x-protobuf";

/// An edge's way to its hub. Threads: one at a time, but name() and abort() on any.
class HubLink {
 public:
  /// Over HTTP or NATS, as the URL says. It connects when it is first used.
  static Result<std::unique_ptr<HubLink>> create(const TransmitSettings& settings);
  virtual ~HubLink() = default;

  virtual std::string name() const = 0;  // The URL, without credentials.
  /// Gives the hub's reply, or nothing where a broker has stored the frame for it.
  virtual Result<std::optional<FrameReply>> send(const std::string& frame) = 0;
  /// What a hub has said since of a frame that a broker stored. Does not wait.
  virtual std::optional<FrameReply> next_notice() { return std::nullopt; }
  /// Cuts a send() short where it can, for stopping.
  virtual void abort() {}
};

}  // namespace sketchcar
