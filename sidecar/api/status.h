#pragma once

#include "sidecar/engine/engine.h"
#include "sidecar/global/transmit_status.h"
#include "sidecar/planning/planning.h"

namespace sketchcar {

/// Sketchcar's reports on itself. Safe on any thread.
class StatusApi {
 public:
  /// `upstream` may be null. It and the references must outlive this.
  StatusApi(const Settings& settings, const Engine& engine, const Planning& planning,
            const HttpClient* upstream, const Metrics& metrics, Clock clock)
      : settings_(settings),
        engine_(engine),
        planning_(planning),
        upstream_(upstream),
        metrics_(metrics),
        clock_(std::move(clock)) {}

  /// 200 once queries can be answered or forwarded, and until then 503 with the cause.
  HttpResponse ready() const;
  HttpResponse status() const;
  HttpResponse metrics() const;
  /// Makes the reports those of an edge. Call this before the first request.
  void watch(std::function<TransmitStatus()> transmit) { transmit_ = std::move(transmit); }

 private:
  const Settings& settings_;
  const Engine& engine_;
  const Planning& planning_;
  const HttpClient* upstream_;
  const Metrics& metrics_;
  const Clock clock_;
  std::function<TransmitStatus()> transmit_;
};

}  // namespace sketchcar
