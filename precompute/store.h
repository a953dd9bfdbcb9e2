#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/settings.h"
#include "precompute/plan.h"
#include "precompute/write_batch.h"
#include "promql/eval/source.h"

namespace sketchcar {

struct StoreOptions {
  IngestSettings ingest;
  std::size_t memory_limit_bytes = StorageSettings{}.memory_limit_bytes;
  bool has_upstream = false;  ///< Whether holes can be repaired.
  Clock clock = system_now;
};

struct MetricStatus {
  std::string name;
  std::size_t series = 0;
  TimeSet samples;  ///< Where every sample is held.
  TimeSet panes;
  TimeSet missing;           ///< What backfill has yet to fetch.
  std::string excluded_for;  ///< Why the metric is never answered locally, if it is not.
};

struct StoreStatus {
  std::optional<Millis> watermark;
  std::optional<Millis> stream_time;  ///< How far remote write has come, in sample time.
  std::size_t series = 0;
  std::size_t index_bytes = 0;
  std::size_t sample_bytes = 0;
  std::size_t pane_bytes = 0;
  std::size_t table_bytes = 0;
  std::size_t tables = 0;
  Millis missing_length = 0;  ///< What backfill has yet to fetch, summed over the metrics.
  bool is_settled = true;  ///< Nothing is left to fetch, and maintain() has nothing to build.
};

/// A stretch of some metrics whose samples the store lacks.
struct Repair {
  std::vector<std::string> metrics;
  TimeRange range;
};

/// All precomputed state, and the record of which times it covers. Every method is safe on any thread.
class Store {
 public:
  Store(StoreOptions options, const Plan& plan, const Dialect& dialect);
  ~Store();

  /// Keeps the state that still applies. What is new starts as a hole.
  void replan(const Plan& plan, const Dialect& dialect);

  /// When this returns, the next query sees the batch.
  WriteOutcome write(const WriteBatch& batch);

  /// Builds the panes and tables that are due, and frees what is no longer needed. Call it a few times a
  /// second from one thread; answers are right however seldom it runs.
  void maintain();

  /// A view for one query, which must not outlive the store. Freeing waits for it, so drop it promptly.
  std::unique_ptr<Source> source(const Dialect& dialect) const;
  /// The target of the planned query that `expr` is, or is a variant of; else the default.
  AccuracyTarget target_for(const Expr& expr) const;

  /// Claims the newest stretch that is missing, at most `max_length` of it, for at most `max_metrics`.
  /// Give its samples to fill(), then call finish_repair(). One repair runs at a time.
  std::optional<Repair> begin_repair(Millis max_length, std::size_t max_metrics);
  /// Merges samples that came from Prometheus. Fails with kTooLarge at the memory limit.
  Status fill(const Labels& labels, SampleSpan samples);
  /// If `is_complete`, the claimed stretch now counts as covered.
  void finish_repair(const Repair& repair, bool is_complete);

  /// Declares that the stream may have skipped samples since `time`, as when Prometheus has restarted.
  void distrust_stream_since(Millis time);
  /// Forgets every SeriesKey, for when `labels_of` would now give other labels.
  void forget_series_keys();
  /// Replaces the set of metrics that the stream does not carry faithfully, each with the reason.
  void set_unfaithful_metrics(const std::map<std::string, std::string>& reasons);
  /// The metric is forwarded from now on.
  void note_native_histograms(std::string_view metric);

  StoreStatus status() const;
  std::vector<MetricStatus> metric_statuses() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
