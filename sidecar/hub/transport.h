#pragma once

#include "sidecar/http/message.h"
#include "sidecar/hub/reception.h"

namespace sketchcar {

/// How a hub and its edges reach each other. Safe on any thread.
class Transport : public Downlink {
 public:
  /// Serves `POST /sketchcar/v1/frames`.
  virtual HttpResponse take(const HttpRequest& request) = 0;
  /// Whether the hub has all that was pushed before it started, or cannot get it for now.
  virtual bool knows_holdings() const { return true; }
  /// Fails while it cannot reach any edge.
  virtual Status readiness() const { return {}; }
  /// Whether the hub has applied all that it has been sent.
  virtual bool is_current() const { return true; }
  /// The URL of a broker, and what is wrong with it.
  virtual std::optional<std::pair<std::string, std::string>> broker() const { return std::nullopt; }
  /// Ends the edges' connections, for stopping.
  virtual void close() {}
};

// The references must outlive the result.

/// Each edge keeps one request open, whose response is the stream of its orders, and posts its reports.
std::unique_ptr<Transport> make_direct_transport(Reception& reception);
/// Orders and reports are plain messages of NATS. Frames go through JetStream, which keeps them for
/// `max_age`.
std::unique_ptr<Transport> make_nats_transport(const LinkSettings& link, Millis max_age,
                                               Reception& reception);

}  // namespace sketchcar
