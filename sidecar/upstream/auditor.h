#pragma once

#include <optional>

#include "sidecar/engine.h"

namespace sketchcar {

/// Finds what remote write dropped without a trace. It compares each metric's count of samples with
/// Prometheus's, stretch by stretch, and has a metric fetched again from where they differ.
/// One thread at a time.
class Auditor {
 public:
  static constexpr Millis kInterval = kMinute;
  static constexpr Millis kMaxStretch = 10 * kMinute;

  /// The references must outlive this.
  Auditor(const IngestSettings& settings, HttpClient& upstream, Engine& engine, Metrics& metrics)
      : settings_(settings), upstream_(upstream), engine_(engine), metrics_(metrics) {}

  /// Checks the next stretch that stragglers have had time to reach. Returns how long to wait.
  Millis poll();

 private:
  Status audit(const Regime& regime, TimeRange stretch);

  const IngestSettings& settings_;
  HttpClient& upstream_;
  Engine& engine_;
  Metrics& metrics_;
  std::optional<Millis> checked_until_;
};

}  // namespace sketchcar
