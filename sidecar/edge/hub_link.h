#pragma once

#include <functional>
#include <memory>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

/// An edge's way to its hub, over connections that the edge opens. Safe on any thread.
class HubLink {
 public:
  /// `reply_to` is for report().
  using TakeOrder = std::function<void(std::string_view order, const std::string& reply_to)>;
  enum class Ending { kClosed, kHubIsReleased };

  /// Over HTTP or NATS, as the URL says.
  static Result<std::unique_ptr<HubLink>> create(const TransmitSettings& settings);
  virtual ~HubLink() = default;

  virtual std::string name() const = 0;  // The URL, without credentials.
  /// Connects, sends `hello`, and passes on orders until the connection ends. For one thread.
  virtual Result<Ending> listen(const std::string& hello, const TakeOrder& take) = 0;
  /// To the hub that gave the order with `reply_to`, or without it to all.
  virtual Status report(const std::string& bytes, const std::string& reply_to) = 0;
  /// Returns once the frame is safe. A released hub may have replied at once.
  virtual Result<std::optional<std::string>> deliver(const std::string& frame) = 0;
  /// What a released hub has said since of a frame that a broker stored. For the thread that delivers.
  virtual std::optional<std::string> next_notice() { return std::nullopt; }
  /// Ends what is under way, for stopping.
  virtual void abort() = 0;
};

}  // namespace sketchcar
