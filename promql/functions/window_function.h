#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "promql/functions/placed_windows.h"
#include "promql/model/matrix.h"
#include "promql/model/window_summary.h"

namespace sketchcar {

/// What becomes of the intervals of a subquery's approximate values.
enum class IntervalRule {
  kNeedsExact,
  kMonotone,  ///< Never falls as a value rises, so it maps interval ends to interval ends.
  kIgnoresValues,
};

/// Which values of a window over_placed() reads. It may be given anything in place of the others.
enum class ValuesRead {
  kAll,
  kLast,
  kLastTwo,
  kOuter,
  kOuterOfRising,  ///< All, unless the samples never fall.
};

constexpr double kRoughError = 5e-10;  ///< Relative.

/// A function from one series' samples in a window to one value.
struct WindowFunction {
  std::string_view name;
  bool keeps_metric_name = false;
  /// Only the instant selectors do. For the others, over_samples() must be given none.
  bool reads_stale_markers = false;

  /// Fills `out` with a value, or absent_value(), for each window. `samples` may reach beyond them, and has
  /// one at least.
  void (*over_placed)(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) = nullptr;
  ValuesRead values_read = ValuesRead::kAll;
  /// Otherwise, for windows that were placed on a line, it may be given anything as the samples' times.
  bool reads_times = false;
  bool reads_only_newest = false;  ///< The other samples of a window do not count, nor does their number.
  /// The same, for a series that shares its times with no other, or has no samples.
  void over_samples(SampleSpan samples, const Windows& windows, std::span<double> out) const;
  /// Sets `out` to the indices of the values that over_placed() reads, in order. Requires that it is not all.
  void list_values_read(const PlacedWindows& windows, std::vector<std::uint32_t>& out) const;

  /// Null where no summary is enough. Gives what over_samples() would for window `step`, from a summary of
  /// just that window with at least `parts`; or nothing where it cannot be sure, as after an overflow.
  std::optional<double> (*from_summary)(const WindowSummary& summary, const Windows& windows,
                                        std::size_t step) = nullptr;
  SummaryParts parts = 0;

  IntervalRule interval_rule = IntervalRule::kNeedsExact;
  /// Over long windows its values are only within kRoughError of Prometheus's, unless Windows::keeps_order.
  bool is_rough = false;
};

/// The function of a range vector that PromQL calls `name`, or null.
const WindowFunction* find_window_function(std::string_view name);

/// An instant selector, as a function of the lookback window: the newest value unless it is stale.
const WindowFunction& instant_value();
/// Likewise for timestamp(selector): that sample's time in seconds.
const WindowFunction& instant_timestamp();

}  // namespace sketchcar
