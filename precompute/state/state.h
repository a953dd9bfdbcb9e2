#pragma once

#include <map>
#include <mutex>

#include "precompute/coverage/lateness_gauge.h"
#include "precompute/coverage/stream_tracker.h"
#include "precompute/state/catalog.h"
#include "precompute/state/key_index.h"
#include "precompute/store.h"

namespace sketchcar {

/// Everything behind a Store. Locks are taken in this order: `upkeep_mutex`, the key index's, a table's,
/// `mutex`, a series set's, a series'.
struct State {
  explicit State(StoreOptions store_options)
      : options(std::move(store_options)), stream(options.ingest, options.has_upstream) {}

  std::shared_ptr<const Catalog> current_catalog() const {
    const std::lock_guard lock(mutex);
    return catalog;
  }

  // These require `mutex`.
  /// Where a query may take the samples of `metric` as complete.
  TimeSet covered(const Metric& metric) const;
  /// With an upstream, how far all its samples are known to have come, if they are dated by their scrape.
  Millis complete_until(Millis now) const;
  /// Likewise for all the samples of `metric`.
  Millis complete_until(const Metric& metric, Millis now) const;
  /// Withdraws the panes and table points that depend on the samples of `metric` in `range`.
  void invalidate(Metric& metric, TimeRange range);
  /// Also gives up the claim to hold those samples.
  void lose(Metric& metric, TimeRange range);
  void apply(const StreamBreak& stream_break);
  /// Starts the coverage of a metric whose samples were dropped until now. Also needs the index's lock.
  void admit(Metric& metric);
  /// Stops keeping a metric, once its `exclusion` applies.
  void exclude(Metric& metric);
  /// Excludes a metric for want of memory, and for longer each time.
  void shed(Metric& metric);

  const StoreOptions options;
  std::mutex upkeep_mutex;  ///< Held while building, freeing or replanning.
  KeyIndex keys;
  /// Exact after each pass of upkeep, and kept roughly up to date in between.
  std::atomic<std::ptrdiff_t> memory_bytes{0};
  std::atomic<std::size_t> filled_since_upkeep{0};

  mutable std::mutex mutex;  ///< Guards the rest, and the coverage in each Metric and Table.
  /// Replacing it takes all three locks, so any one of them is enough to read it.
  std::shared_ptr<const Catalog> catalog = std::make_shared<Catalog>();
  StreamTracker stream;
  LatenessGauge lateness;
  Completeness completeness;
  Millis queue_started_at = kStartOfTime;  ///< That of upstream's remote write.
  Millis stream_resumed_at = kStartOfTime;
  Millis derived_until = kStartOfTime;  ///< No pane or table depends on a later sample.
  Millis forgone_until = kStartOfTime;  ///< Nothing up to this is fetched.
  std::map<std::string, std::string> unfaithful_metrics;
  bool is_repairing = false;
  std::uint64_t writes = 0;  ///< Batches with samples, so far.
  std::uint64_t repairs_begun = 0;
  std::uint64_t repairs = 0;  ///< Those that were completed.
  /// Counts the changes that call for upkeep, other than the advance of the watermark.
  std::uint64_t revision = 1;
  std::uint64_t kept_revision = 0;
  Millis kept_watermark = kStartOfTime;
};

}  // namespace sketchcar
