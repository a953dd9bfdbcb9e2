#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "precompute/coverage/completeness.h"
#include "precompute/coverage/progress.h"
#include "precompute/series/series_set.h"

namespace sketchcar {

struct Table;

/// A table that reads a metric: its point t depends on the samples in [t - farthest, t - nearest].
struct Dependent {
  Table* table = nullptr;
  Millis nearest = 0;
  Millis farthest = 0;
  bool reads_samples = true;  ///< Otherwise whole panes serve it.
};

/// Why a planned metric is not kept. Any one of these is enough.
struct Exclusion {
  std::string unfaithful_for;
  bool has_native_histograms = false;
  std::optional<Millis> shed_until;  ///< By the clock; set when it did not fit in memory.
  int times_shed = 0;

  bool applies() const { return !unfaithful_for.empty() || has_native_histograms || shed_until; }
  std::string reason() const {
    if (has_native_histograms) return "it has native histograms";
    return shed_until ? "it does not fit in storage.memory_limit" : unfaithful_for;
  }
};

/// The series of one planned metric, and the record of which times they cover.
struct Metric {
  explicit Metric(std::string metric_name) : name(std::move(metric_name)) {}

  std::size_t memory_bytes() const {
    return series.memory_bytes() + static_cast<std::size_t>(sample_bytes + pane_bytes);
  }

  const std::string name;
  SeriesSet series{this};
  std::atomic<bool> takes_samples{true};  ///< Turns true only under the key index's exclusive lock.
  std::atomic<Millis> oldest_wanted{kStartOfTime};
  std::atomic<std::ptrdiff_t> sample_bytes{0};
  std::atomic<std::ptrdiff_t> pane_bytes{0};

  // State::mutex guards the rest.
  MetricPlan plan;
  std::shared_ptr<const PaneLayout> layout;  ///< Null without panes.
  std::vector<Progress> panes;               ///< By level.
  std::vector<Dependent> dependents;
  Exclusion exclusion;
  MetricArrivals arrivals;

  /// Where every sample is held or, while the stream is live, will be.
  TimeSet held;
  TimeSet missing;    ///< What is needed and not held, as of the last pass of upkeep.
  TimeSet repairing;  ///< What the repair under way will add to `held`.

  /// A reader that finds `drops` unchanged afterwards read nothing that was being freed. Otherwise coverage
  /// tells, unless `gains` shows that it may have been lost and regained meanwhile.
  std::uint64_t drops = 0;
  std::uint64_t gains = 0;
  bool is_sweeping = false;
  Millis swept_at = kStartOfTime;  ///< The watermark at the last sweep.
};

}  // namespace sketchcar
