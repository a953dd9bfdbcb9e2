#pragma once

#include "sidecar/http/client.h"
#include "sidecar/upstream/histogram_watch.h"
#include "sidecar/upstream/past_watch.h"
#include "sidecar/upstream/queue_watch.h"

namespace sketchcar {

/// Reads upstream's own `/metrics` for the watches. One thread at a time.
class MetricsPoller {
 public:
  /// `port` is the one that upstream writes to. The references must outlive this.
  MetricsPoller(HttpClient& upstream, Engine& engine, const Metrics& metrics, int port, Clock clock)
      : upstream_(upstream),
        engine_(engine),
        metrics_(metrics),
        queues_(engine, port, clock()),
        past_(engine),
        histograms_(upstream, engine.store()),
        clock_(std::move(clock)) {}

  /// Asks once, and returns how long to wait before the next time.
  Millis poll();

 private:
  HttpClient& upstream_;
  Engine& engine_;
  const Metrics& metrics_;
  QueueWatch queues_;
  PastWatch past_;
  HistogramWatch histograms_;
  const Clock clock_;
  bool has_warned_ = false;
};

}  // namespace sketchcar
