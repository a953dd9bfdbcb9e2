#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "precompute/coverage/completeness.h"
#include "precompute/exclusions.h"
#include "precompute/head/metric_head.h"
#include "precompute/panes/pane_layout.h"

namespace sketchcar {

struct Table;

/// A table that reads a metric: its point t depends on the samples in [t - farthest, t - nearest].
struct Dependent {
  Table* table = nullptr;
  Millis nearest = 0;
  Millis farthest = 0;
  bool reads_samples = true;  ///< Otherwise whole panes serve it.
};

/// How lately a metric was asked for. One that is planned always counts as kNow.
enum class Interest { kNone, kThisWeek, kThisHour, kNow };

/// What users have wanted of a metric.
struct Asking {
  Millis at = kStartOfTime;  ///< By the clock.
  TimeRange range;           ///< Since it last went unasked for a few minutes.
  Millis reach = 0;          ///< Of its longest window and offset.

  Interest interest(Millis now) const;
};

/// What backfill has learned of a metric, to size its next request by.
struct Fetching {
  TimeRange last_range;
  double last_density = 0;  ///< Samples a millisecond, like the next.
  double peak_density = 0;
};

/// It lasts until some time, or until there is more interest in the metric than when it began.
struct Pause {
  Millis until = kStartOfTime;  ///< By the clock.
  Interest interest = Interest::kNone;
  int count = 0;

  bool lasts(Millis now, Interest current) const { return now < until && current <= interest; }
};

/// The layers of one metric, and the record of which times they cover.
struct Metric : std::enable_shared_from_this<Metric> {
  explicit Metric(std::string_view metric_name) : name(metric_name) {}

  // These require Catalog::mutex.
  /// Those of samples that may have some in `range`, the head last.
  std::vector<Part> parts_in(TimeRange range) const;
  TimeSet pane_times() const;
  std::size_t series_count() const;
  Millis interval() const;  // 0 where unknown.
  Interest interest(Millis now) const { return plan ? Interest::kNow : asking.interest(now); }
  /// `asked_name` differs from `name` for one that the store has not heard of.
  Error why_excluded(std::string_view asked_name) const;

  const std::string name;
  std::atomic<bool> takes_samples{true};  ///< Turns true only while writes are held off.
  std::atomic<Millis> oldest_wanted{kStartOfTime};
  std::atomic<Millis> stored_until{kStartOfTime};  ///< No sample of `samples` is later.

  // Catalog::mutex guards the rest.
  std::shared_ptr<MetricHead> head;  ///< Null until it has a series. It goes only while writes are held off.
  std::vector<Part> samples;         ///< Sections and closed heads, in order of their first times.

  std::optional<MetricPlan> plan;
  std::shared_ptr<const PaneLayout> layout;  ///< Null without panes.
  std::vector<Part> panes;                   ///< Each is visible for whole panes, and none where another is.
  TimeSet claimed_panes;                     ///< As in Progress.
  std::vector<Dependent> dependents;

  /// Where every sample is held or, while the stream is live, will be.
  TimeSet held;
  TimeSet missing;              ///< What is needed and not held, as of the last pass of maintenance.
  TimeSet repairing;            ///< What the repair under way will add to `held`.
  bool has_histograms = false;  ///< Native ones, at some time.
  MetricArrivals arrivals;

  Exclusion exclusion;
  Asking asking;
  Fetching fetching;
  Pause pause;  ///< Its new samples are not kept meanwhile, for want of memory.
  Millis evicted_until = kStartOfTime;
  Pause eviction;    ///< What was evicted is not fetched again meanwhile.
  TimeSet too_wide;  ///< Its sections there have too many series to merge within the memory limit.
};

}  // namespace sketchcar
