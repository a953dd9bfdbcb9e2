#pragma once

#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/ingest_settings.h"
#include "precompute/coverage/completeness.h"
#include "precompute/plan.h"
#include "precompute/tail.h"
#include "precompute/write_batch.h"
#include "promql/eval/source.h"

namespace sketchcar {

struct StoreOptions {
  IngestSettings ingest;
  std::size_t memory_limit_bytes = std::numeric_limits<std::size_t>::max() / 4;
  bool has_upstream = false;  ///< Whether holes can be repaired.
  Clock clock = system_now;

  /// Upkeep sheds the least valuable metric at the limit itself. Whatever outruns it is stopped here.
  std::ptrdiff_t memory_ceiling_bytes() const {
    return static_cast<std::ptrdiff_t>(memory_limit_bytes + memory_limit_bytes / 32);
  }
};

struct MetricStatus {
  std::string name;
  std::size_t series = 0;
  std::size_t bytes = 0;
  Millis scrape_interval = 0;  ///< Of a typical series, or 0 where unknown.
  TimeSet samples;             ///< Where every sample is held.
  TimeSet panes;
  TimeSet missing;                     ///< What backfill has yet to fetch.
  Millis complete_until = kEndOfTime;  ///< With an upstream, later samples may be on their way.
  std::string excluded_for;            ///< Why the metric is never answered locally, if it is not.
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
  bool is_settled = true;     ///< Nothing is left to fetch, and maintain() has nothing to build.

  std::size_t total_bytes() const { return index_bytes + sample_bytes + pane_bytes + table_bytes; }
};

/// A stretch of some metrics whose samples the store lacks.
struct Repair {
  std::vector<std::string> metrics;
  TimeRange range;
  bool is_sized_by_profile = false;
};

/// How much one repair may take on.
struct RepairLimits {
  static constexpr Millis kLongest = 7 * kDay;

  Millis length = 0;
  std::size_t metrics = 0;
  /// About how many samples, among the metrics whose density the plan knows.
  std::size_t samples = std::numeric_limits<std::size_t>::max();
  bool trusts_profiles =
      false;  ///< Those metrics then go by themselves, and `length` does not apply to them.
};

/// Gives `take` the samples that Prometheus has in `range` for each series of `selector`.
using FetchSamples = std::function<Status(const Selector& selector, TimeRange range,
                                          const std::function<void(const Labels&, SampleSpan)>& take)>;

/// What to do about a window that cuts a pane whose samples are gone.
struct SliverPolicy {
  double tolerance = 0;  ///< A bound on the cut pane's share will do if it is this tight, relatively.
  FetchSamples fetch;    ///< Optional. Otherwise the missing sliver is fetched with this.
};

struct State;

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
  /// second from one thread; answers are right however seldom it runs. Returns whether more is due at once.
  bool maintain();

  /// A view for one query, which must not outlive the store or `tail`. Without that, it takes whatever has
  /// arrived so far for all that there is.
  std::unique_ptr<Source> source(const Dialect& dialect, SliverPolicy slivers = {},
                                 const Tail* tail = nullptr) const;
  /// With an upstream, the time after which the samples of the metric must come from there: later ones may be
  /// on their way, or in a hole that is being repaired. Nothing if the metric is not kept.
  std::optional<Millis> complete_until(std::string_view name) const;
  /// Likewise for a metric of which nothing is known.
  Millis complete_until() const;
  std::size_t count_series(std::string_view name, const Selector& selector) const;
  /// Gives `visit` what has arrived of each series in `range`, and at least the last sample before that.
  /// Stops and returns false once `visit` does.
  bool visit_newest(std::string_view name, const Selector& selector, TimeRange range,
                    const std::function<bool(const Labels&, SampleSpan)>& visit) const;
  /// The target of the planned query that `expr` is, or is a variant of; else the default.
  AccuracyTarget target_for(const Expr& expr) const;

  /// Claims the newest stretch that is missing, or as much of it as `limits` allow. Now and then
  /// it takes the one before, so that a stream which keeps breaking does not keep history waiting for ever.
  /// Give its samples to fill(), then call finish_repair(). One repair runs at a time.
  std::optional<Repair> begin_repair(const RepairLimits& limits);
  /// Merges samples that came from Prometheus. Fails with kTooLarge at the memory limit.
  Status fill(const Labels& labels, SampleSpan samples);
  /// If `is_complete`, the claimed stretch now counts as covered.
  void finish_repair(const Repair& repair, bool is_complete);

  /// Declares that the stream may have skipped samples since `time`, as when Prometheus has restarted.
  void distrust_stream_since(Millis time);
  /// These pass on to Completeness what only upstream can tell.
  void set_delays(const Delays& delays);
  void note_queue_start(Millis time);
  void expect_retries();
  Millis queue_started_at() const;
  /// By metric, how far back samples have lately been dated. A restart must not forget it.
  std::map<std::string, Millis> backdatings() const;
  void restore_backdatings(const std::map<std::string, Millis>& lengths);

  /// Discards what is held of `metric` in `range` and all that was derived from it, for backfill to restore.
  void rebuild(std::string_view metric, TimeRange range);
  /// Discards what is held up to `time`, and fetches none of that. Replaces the time given before.
  void forgo_until(Millis time);
  /// Forgets every SeriesKey, for when `labels_of` would now give other labels.
  void forget_series_keys();
  /// Replaces the set of metrics that the stream does not carry faithfully, each with the reason.
  void set_unfaithful_metrics(const std::map<std::string, std::string>& reasons);
  /// The metric is forwarded from now on.
  void note_native_histograms(std::string_view metric);

  StoreStatus status() const;
  std::vector<MetricStatus> metric_statuses() const;
  void for_each_series(const std::function<void(const Labels&)>& visit) const;

  /// For the other parts of this folder, which save the state or send it on.
  State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace sketchcar
