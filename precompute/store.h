#pragma once

#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/ingest_settings.h"
#include "config/live.h"
#include "precompute/coverage/completeness.h"
#include "precompute/exclusions.h"
#include "precompute/look_up.h"
#include "precompute/plan.h"
#include "precompute/tail.h"
#include "precompute/write_batch.h"
#include "promql/eval/source.h"

namespace sketchcar {

struct StoreOptions {
  static constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max() / 256;

  IngestSettings ingest;
  Live<std::optional<Millis>> retention;  ///< As in StorageSettings, like the next.
  Live<std::optional<Millis>> sample_retention;
  Live<std::size_t> memory_limit_bytes = kUnlimited;
  Live<std::size_t> max_series = kUnlimited;  ///< In the head.
  bool has_upstream = false;                  ///< Whether holes can be repaired.
  bool notes_changes = false;                 ///< For take_changes().
  std::string folder;                         ///< For blocks. If it is empty, they are files in memory.
  Clock clock = system_now;
};

struct MetricStatus {
  std::string name;
  std::size_t series = 0;      ///< In the layer that has most.
  std::size_t bytes = 0;       ///< In memory and on disk.
  Millis scrape_interval = 0;  ///< Of a typical series, or 0 where unknown.
  TimeSet samples;             ///< Where every sample is held, from the store's oldest on.
  TimeRange span;              ///< From its first sample to its last, or a little more.
  TimeSet panes;
  TimeSet missing;                     ///< What backfill has yet to fetch.
  Millis complete_until = kEndOfTime;  ///< With an upstream, later samples may be on their way.
  bool has_histograms = false;
  bool is_in_use = false;    ///< It is planned, or was asked for in the last hour.
  std::string excluded_for;  ///< Why the metric is not answered locally, if it is not.
  std::optional<ExclusionCause> exclusion_cause;
};

struct StoreStatus {
  std::optional<Millis> watermark;
  std::optional<Millis> stream_time;  ///< How far remote write has come, in sample time.
  std::size_t series = 0;
  std::size_t index_bytes = 0;  ///< For the list of metrics and sections, and for blocks being written.
  std::size_t head_bytes = 0;
  std::size_t table_bytes = 0;
  std::size_t tables = 0;
  Millis missing_length = 0;   ///< What backfill has yet to fetch, summed over the metrics.
  double missing_samples = 0;  ///< About how many that is.
  bool is_settled = true;      ///< Nothing is left to fetch, and maintain() has nothing to build.

  std::size_t total_bytes() const { return index_bytes + head_bytes + table_bytes; }
};

/// A stretch of some metrics whose samples the store lacks.
struct Repair {
  std::vector<std::string> metrics;  ///< None if it lacks the names of the metrics that have samples there.
  TimeRange range;
  bool is_awaited = false;  ///< They are planned or being asked for.
};

/// How much one repair may take on.
struct RepairLimits {
  Millis length = kEndOfTime;
  std::size_t metrics = 500;
  std::size_t samples = 16'000'000;  ///< About.
  /// A metric with so many series that each would get only a few samples may pass that limit. Prometheus
  /// spends as much on opening a series as on sending hundreds of its samples.
  bool may_widen = false;
};

/// How far the samples have come.
struct StreamProgress {
  Millis front = kStartOfTime;
  Millis highest = kStartOfTime;     ///< The latest sample.
  Millis answerable = kStartOfTime;  ///< With no upstream, the latest time for which queries are answered.
  Millis settled = kStartOfTime;     ///< Few samples are still expected up to this.
  std::uint64_t writes = 0;          ///< Rises whenever samples are added.
};

/// By metric, the times at which samples have changed. The empty name stands for every metric.
using PastChanges = std::map<std::string, TimeRange, std::less<>>;

struct Catalog;
class Repairs;

/// Every series, what is precomputed from them, and the record of which times they cover. Every method is
/// safe on any thread.
class Store {
 public:
  Store(StoreOptions options, const Plan& plan, const Dialect& dialect);
  ~Store();

  /// Keeps the panes and tables that still apply.
  void replan(const Plan& plan, const Dialect& dialect);

  /// Call this before a write. It cuts the head if that has outrun maintain(), and fails with kUnavailable if
  /// the write would then pass a limit.
  Status make_room();
  /// When this returns, the next query sees the batch.
  WriteOutcome write(const WriteBatch& batch);

  // Call each of these two a few times a second, from a thread of its own. Answers are right however seldom
  // they run. They return whether more is due at once.
  /// Cuts the head, builds the panes and tables that are due, and gives up what is too old or does not fit.
  bool maintain();
  /// Merges small blocks, and copies what is still wanted out of those that are mostly waste.
  bool compact();
  /// Brings the newest blocks into memory, up to half the memory limit, and returns their bytes. A system may
  /// drop mapped pages that lie unused for a minute or two, and a first visit would then wait for the disk.
  std::size_t preload() const;
  /// Gives what has gone wrong with blocks since the last call, in words for the log.
  std::vector<std::string> take_troubles();
  std::size_t disk_bytes() const;  // Of blocks.
  /// Past `bytes` of blocks, what is least in demand goes if `may_evict`, and otherwise writes are refused.
  void set_disk_room(std::size_t bytes, bool may_evict);

  /// A view for one query, which must not outlive the store or `tail`. Without that, it takes whatever has
  /// arrived so far for all that there is.
  std::unique_ptr<Source> source(const Dialect& dialect, const Tail* tail = nullptr) const;
  /// With an upstream, fails with kNotCovered unless all that lies before the present is held.
  Result<LookUpResult> look_up(const LookUp& asked, Allowance& allowance) const;
  /// Fails with kNotCovered if users may not be answered from a metric that `selector` matches.
  Status check_answered(const Selector& selector) const;
  /// A user wants the samples in `range`, which starts `reach` before the first evaluation time. So they are
  /// fetched first and given up last.
  void note_asked(const Selector& selector, TimeRange range, Millis reach);
  /// The target of the planned query that `expr` is, or is a variant of; else the default.
  AccuracyTarget target_for(const Expr& expr) const;

  /// With an upstream, the time after which the samples of each metric that `selector` matches must come from
  /// there: later ones may be on their way, or in a hole that is being repaired. It is kStartOfTime for one
  /// that is not kept. The empty name stands for those that the store has not heard of.
  std::map<std::string, Millis, std::less<>> complete_until(const Selector& selector) const;
  /// Likewise for a metric whose samples are dated by their scrape.
  Millis complete_until() const;
  /// How far remote write has come, in sample time.
  Millis stream_time() const;
  StreamProgress progress() const;
  /// The changes since the last call, for whoever keeps values outside the store. From now on those up to
  /// `until` are noted; before the first call, all are.
  PastChanges take_changes(Millis until);
  /// About how many have a sample in `range`.
  std::size_t count_series(const Selector& selector, TimeRange range) const;
  /// Gives `visit` what has arrived of each series in `range`, and the last sample in the hour before that.
  /// Stops and returns false once `visit` does.
  bool visit_newest(const Selector& selector, TimeRange range,
                    const std::function<bool(const Labels&, SampleSpan)>& visit) const;

  /// Claims the stretch that is most wanted, or as much of it as `limits` allow: what is being asked for,
  /// then what is planned, and newest first. Give its samples to fill(), then call finish_repair(). One
  /// repair runs at a time, on one thread.
  std::optional<Repair> begin_repair(const RepairLimits& limits);
  /// Takes samples that came from Prometheus. Fails at a limit, or if a block cannot be written.
  Status fill(const Labels& labels, SampleSpan samples);
  /// For a repair without metrics. A name with no sample in its range does no harm.
  void fill_names(const std::vector<std::string>& names);
  /// If `is_complete`, and this succeeds, the claimed stretch now counts as covered.
  Status finish_repair(bool is_complete);
  /// Only to size repairs by, and to tell their progress.
  void note_oldest_upstream(Millis time);

  /// Declares that the stream may have skipped samples since `time`, as when Prometheus has restarted.
  void distrust_stream_since(Millis time);
  /// Declares that requests are missing between the last write and the next, which makes a hole around them.
  void note_lost_requests();
  /// These pass on to Completeness what only upstream can tell.
  void set_delays(const Delays& delays);
  void note_queue_start(Millis time);
  void note_steady(const SteadySeries& steady);
  void expect_retries();
  Millis queue_started_at() const;
  /// By metric, how far back samples have lately been dated. A restart must not forget it.
  std::map<std::string, Millis> backdatings() const;
  void restore_backdatings(const std::map<std::string, Millis>& lengths);

  /// Discards what is held in `range` of the metrics that `selector` matches, whatever else it asks of a
  /// series, and all that was derived from that, for backfill to restore.
  void rebuild(const Selector& selector, TimeRange range);
  /// Discards everything, for when the stream's labels have changed. Writes must have stopped.
  void clear();
  /// Discards what is held up to `time`, and fetches none of that. Replaces the time given before.
  void forgo_until(Millis time);
  /// Forgets every SeriesKey, for when `labels_of` would now give other labels.
  void forget_series_keys();
  /// Replaces the rule that says to which metrics `cause` applies. It is called under the store's lock.
  void exclude(ExclusionCause cause, Exclusions::Rule rule);
  /// Whether there is a stream, and it has brought no native histogram.
  bool may_miss_histograms() const;
  /// Prometheus has dropped some instead of sending them, lately.
  void note_unsent_histograms();
  /// Upstream has samples of this metric. If none is here, it is fetched.
  void note_upstream_metric(std::string_view name);

  StoreStatus status() const;
  /// In order of name.
  std::vector<MetricStatus> metric_statuses() const;
  void for_each_series(const std::function<void(const Labels&)>& visit) const;

  /// For the other parts of this folder, which save the state.
  Catalog& catalog() const { return *catalog_; }

 private:
  std::unique_ptr<Catalog> catalog_;
  std::unique_ptr<Repairs> repairs_;
};

/// Selects every series of one metric.
inline Selector whole_metric(std::string_view name) {
  return {{Matcher::equal(std::string(kNameLabel), std::string(name))}};
}

}  // namespace sketchcar
