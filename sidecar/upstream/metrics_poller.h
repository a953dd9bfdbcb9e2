#pragma once

#include "sidecar/http/client.h"
#include "sidecar/upstream/past_watch.h"
#include "sidecar/upstream/queue_watch.h"

namespace sketchcar {

/// Reads upstream's own `/metrics` for QueueWatch and PastWatch. One thread at a time.
class MetricsPoller {
 public:
  /// `port` is the one that upstream writes to. The references must outlive this.
  MetricsPoller(HttpClient& upstream, Engine& engine, const Metrics& metrics, int port, Clock clock)
      : upstream_(upstream),
        engine_(engine),
        metrics_(metrics),
        queues_(engine, port, clock()),
        past_(engine),
        clock_(std::move(clock)) {}

  /// Asks once, and returns how long to wait before the next time.
  Millis poll();

 private:
  HttpClient& upstream_;
  Engine& engine_;
  const Metrics& metrics_;
  QueueWatch queues_;
  PastWatch past_;
  const Clock clock_;
  bool has_warned_ = false;
};

}  // namespace sketchcar
