#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sidecar/engine/engine.h"
#include "sidecar/upstream/count_outcomes.h"

namespace sketchcar {

/// Finds what remote write dropped or added without a trace. It compares each metric's count of samples with
/// Prometheus's, once for each new stretch: at every check for a metric in use, and otherwise in the longest
/// stretches. Where upstream gives no sign of changes to its past, each such count comes with one of an older
/// minute. A metric is fetched again from where they differ, and put in doubt as CountOutcomes says.
/// One thread at a time.
class CountCheck {
 public:
  static constexpr Millis kMaxStretch = 10 * kMinute;
  static constexpr std::size_t kCountsPerQuery = 100;

  /// The references must outlive this.
  CountCheck(const Settings& settings, HttpClient& upstream, Engine& engine, Metrics& metrics);

  /// Checks the next stretches that stragglers have had time to reach. Returns how long to wait.
  Millis poll();

 private:
  struct Count {
    std::string metric;
    TimeRange stretch;
    std::string query;  ///< Counts the stretch when evaluated at the time that is due.
    double ours = 0;
    bool is_history = false;
  };

  struct Record {
    Millis checked_until = kStartOfTime;
    Millis refetched_until = kStartOfTime;  ///< Counts up to here say nothing of the stream.
    CountOutcomes outcomes;
  };

  std::vector<Count> count_locally(Millis due, const Dialect& dialect);
  std::optional<Count> count_of(const std::string& metric, TimeRange stretch, Millis due,
                                const Dialect& dialect) const;
  Status compare_all(std::span<const Count> counts, Millis due, const Dialect& dialect);
  Status compare(std::span<const Count> counts, Millis due, const Dialect& dialect);
  void conclude(const Count& count, double theirs);
  void publish_doubts();

  const Settings& settings_;
  HttpClient& upstream_;
  Engine& engine_;
  Metrics& metrics_;
  std::map<std::string, Record> records_;  // By metric, so that one that fails holds up no other.
  Exclusions::Reasons published_;
  double history_position_ = 0;  // Of the older minute, as a share of what is held.
};

}  // namespace sketchcar
