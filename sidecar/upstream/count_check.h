#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sidecar/engine.h"

namespace sketchcar {

/// Finds what remote write dropped without a trace. It compares each metric's count of samples with
/// Prometheus's, stretch by stretch, and has a metric fetched again from where they differ.
/// One thread at a time.
class CountCheck {
 public:
  static constexpr Millis kMaxStretch = 10 * kMinute;
  static constexpr std::size_t kMetricsPerQuery = 100;

  /// The references must outlive this.
  CountCheck(const Settings& settings, HttpClient& upstream, Engine& engine, Metrics& metrics)
      : settings_(settings), upstream_(upstream), engine_(engine), metrics_(metrics) {}

  /// Checks the next stretches that stragglers have had time to reach. Returns how long to wait.
  Millis poll();

 private:
  struct Count {
    std::string metric;
    TimeRange stretch;
    std::string query;  ///< Counts the stretch when evaluated at the time that is due.
    double ours = 0;
  };

  std::vector<Count> count_locally(Millis due, const Dialect& dialect);
  Status compare(std::span<const Count> counts, Millis due, const Dialect& dialect);
  void conclude(const Count& count, double theirs);

  const Settings& settings_;
  HttpClient& upstream_;
  Engine& engine_;
  Metrics& metrics_;
  std::map<std::string, Millis> checked_until_;  // By metric, so that one that fails holds up no other.
};

}  // namespace sketchcar
