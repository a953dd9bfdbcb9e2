#pragma once

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "precompute/blocks/block_file.h"
#include "precompute/catalog/metric.h"
#include "precompute/catalog/table.h"
#include "precompute/coverage/lateness_gauge.h"
#include "precompute/coverage/stream_tracker.h"
#include "precompute/head/key_index.h"
#include "precompute/store.h"

namespace sketchcar {

/// The tables and targets of one plan. A new plan shares the tables that still apply.
struct PlanInForce {
  Dialect dialect;
  std::vector<std::shared_ptr<Table>> tables;  ///< One that another can be built from comes first.
  std::unordered_map<std::string, std::vector<Table*>> tables_by_key;

  AccuracyTarget default_target;
  std::unordered_map<std::string, AccuracyTarget> targets_by_text;
  std::unordered_map<std::string, AccuracyTarget> targets_by_shape;
};

struct MetricParts {
  std::string name;
  std::vector<Part> parts;
};

/// Everything behind a Store. A reader takes `mutex` once, to copy a metric's parts and coverage, and then
/// needs no lock of the catalog's. Locks are taken in the order in which they are declared.
struct Catalog {
  explicit Catalog(StoreOptions store_options);

  // These take `mutex`.
  std::shared_ptr<const PlanInForce> current_plan() const;
  std::vector<std::shared_ptr<Metric>> all_metrics() const;
  /// For each metric that `selector` matches and that may have samples in `range`.
  std::vector<MetricParts> parts_for(const Selector& selector, TimeRange range) const;
  /// Lets go of the parts that were removed, which may take a while.
  void free_removed();

  // The rest require `mutex`.
  Metric* find(std::string_view name) const;
  /// A new one covers what `others` does. Gives null if there is no room for it.
  Metric* find_or_add(std::string_view name, bool must_fit = true);
  void forget(const Metric& metric);
  /// Gives `others` for each name that it has not heard of, or with the empty name for all of those.
  void for_each_matching(const Selector& selector,
                         absl::FunctionRef<void(std::string_view, Metric&)> visit) const;
  void note_asked(const Selector& selector, TimeRange range, Millis reach, Millis now);

  /// Where a query may take the samples of `metric` as complete.
  TimeSet covered(const Metric& metric) const;
  /// With an upstream, how far all its samples are known to have come, if they are dated by their scrape.
  Millis complete_until(Millis now) const;
  /// Likewise for all the samples of `metric`.
  Millis complete_until(const Metric& metric, Millis now) const;
  /// As Store::complete_until().
  Millis usable_until(const Metric& metric, Millis now) const;
  /// Where upstream's samples may be thought to start.
  Millis oldest_expected() const;
  /// Whether the disk has room for its history.
  bool has_room_for(const Metric& metric, Millis now) const {
    return &metric == others.get() || (least_fetched && metric.interest(now) >= *least_fetched);
  }

  void add_part(Metric& metric, std::vector<Part>& parts, Part part);
  void hide(std::vector<Part>& parts, TimeRange range);
  /// Withdraws the panes and table points that depend on the samples of `metric` in `range`.
  void invalidate(Metric& metric, TimeRange range);
  /// Also gives up the claim to hold those samples.
  void lose(Metric& metric, TimeRange range);
  /// Gives up the claim and the samples, but keeps what was derived from them.
  void release(Metric& metric, TimeRange range);
  void apply(const StreamBreak& stream_break);
  /// Has `cause` apply to one metric.
  void exclude(Metric& metric, ExclusionCause cause, std::string reason);
  // Prometheus sends native histograms only if it is told to. So until one has come from its present queue,
  // the metrics that have any are polled, as all are with no stream.
  void note_histograms(Metric& metric);
  void note_streamed_histogram(Metric& metric, Millis time);
  /// For a queue that started at `time`.
  void doubt_streamed_histograms(Millis time);
  /// Remote write 1.0 cannot carry custom buckets. Once a queue has left any out, from `time` on, it is not
  /// trusted with histograms at all.
  void note_unsent_histograms(Millis time);
  bool is_polled(const Metric& metric) const;
  /// The latest time that a fetch of `metric` may vouch for.
  Millis fetchable_until(const Metric& metric, Millis now) const;
  /// The stream brings every sample from `time` on, unless it leaves out those of `metric`.
  void trust_stream_from(Metric& metric, Millis time);

  void note_change(std::string_view metric, TimeRange range);
  void note_trouble(std::string text);

  // These also require that `writes` is held exclusively.
  /// Turns the heads of `closing` into parts.
  void close_heads(std::span<Metric* const> closing);
  /// Loses the samples in `range`, and removes them.
  void discard(std::span<Metric* const> discarded, TimeRange range);
  /// Starts the coverage of a metric whose samples were dropped until now, unless they still are.
  void resume(Metric& metric);
  /// Brings every metric in line with `exclusions`.
  void judge_all();

  const StoreOptions options;
  BlockFolder blocks;
  KeyIndex keys;
  std::atomic<std::size_t> disk_room = StoreOptions::kUnlimited;
  std::atomic<bool> may_evict = true;
  std::atomic<std::size_t> head_bytes = 0;     ///< Closed ones too.
  std::atomic<std::size_t> table_bytes = 0;    ///< As of the last pass of maintenance.
  std::atomic<std::size_t> working_bytes = 0;  ///< For the blocks that are being written.

  std::mutex maintaining;  ///< Held while panes or tables are built, saved or replanned.
  std::mutex cutting;
  FairSharedMutex writes;    ///< Shared by each write from start to end. Then come the locks of tables.
  mutable std::mutex mutex;  ///< Guards the rest, and the coverage in each Metric and Table.

  /// Stands for every metric that it has not heard of, and so holds the times at which there is none. Its
  /// name is empty, and it is among `metrics`.
  const std::shared_ptr<Metric> others = std::make_shared<Metric>("");
  std::map<std::string_view, std::shared_ptr<Metric>> metrics;
  std::size_t metric_bytes = 0;
  std::shared_ptr<const PlanInForce> plan =
      std::make_shared<PlanInForce>();  ///< Set under `maintaining` too.
  Exclusions exclusions;
  std::vector<Part> removed;
  std::set<std::string> troubles;

  StreamTracker stream;
  LatenessGauge lateness;
  Completeness completeness;
  Millis roll_called_at = kStartOfTime;
  Millis queue_started_at = kStartOfTime;  ///< That of upstream's remote write.
  Millis stream_resumed_at = kStartOfTime;
  Millis histograms_streamed_since = kEndOfTime;
  Millis histograms_unsent_at = kStartOfTime - 1;
  Millis derived_until = kStartOfTime;  ///< No pane or table depends on a later sample.
  Millis changes_noted_until = kEndOfTime;
  PastChanges changes;
  Millis forgone_until = kStartOfTime;  ///< Nothing up to this is fetched.
  std::optional<Millis> oldest_upstream;
  /// The disk has room for the history of metrics in at least this demand, or of none.
  std::optional<Interest> least_fetched = Interest::kNone;

  std::uint64_t closings = 0;  ///< Of heads, like the next.
  std::uint64_t written_closings = 0;
  std::uint64_t batches = 0;  ///< Those with samples, so far.
  std::uint64_t repairs = 0;  ///< Those that were completed.
  /// Counts the changes that call for maintenance, other than the advance of the watermark.
  std::uint64_t revision = 1;
  std::uint64_t weighed_revision = 0;  ///< At the start of the last pass, though it may have left work.
  std::uint64_t maintained_revision = 0;
  Millis maintained_watermark = kStartOfTime;
  Millis maintained_at = kStartOfTime;
  /// Counts the changes that outdate the manifest, and of those the ones that make it wrong.
  std::uint64_t stored_revision = 0;
  std::uint64_t discards = 0;
  std::optional<std::uint64_t> compacted_revision;

 private:
  /// Acts on its verdict, unless that takes the metric's samples again.
  void judge(Metric& metric);
};

/// Counts as the catalog's working memory for as long as it lives.
class WorkingMemory {
 public:
  /// For the index of each series of a section that is being written.
  static constexpr std::size_t kBytesPerSeries = 300;

  WorkingMemory(Catalog& catalog, std::size_t bytes) : catalog_(catalog), bytes_(bytes) {
    catalog_.working_bytes += bytes_;
  }
  WorkingMemory(const WorkingMemory&) = delete;
  WorkingMemory& operator=(const WorkingMemory&) = delete;
  ~WorkingMemory() { catalog_.working_bytes -= bytes_; }

 private:
  Catalog& catalog_;
  const std::size_t bytes_;
};

}  // namespace sketchcar
