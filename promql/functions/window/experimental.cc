// mad_over_time, double_exponential_smoothing with its older name, and the ts_of_ functions.

#include <array>
#include <cmath>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/seconds.h"

namespace sketchcar {
namespace {

void median_deviation(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  std::vector<double> values;
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t) {
    const std::span<const double> window = extent.of(samples).values;
    values.assign(window.begin(), window.end());
    if (windows.dialect.since(3, 14) && move_nans_first(values) > 0) return kNotANumber;
    const double median = quantile_by_selection(values, 0.5);
    for (double& value : values) value = std::abs(value - median);
    return quantile_by_selection(values, 0.5);
  });
}

/// Holt's linear method.
void smoothed(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  walk_windows(windows, 2, out, [&](Extent extent, std::size_t step) {
    const std::span<const double> values = extent.of(samples).values;
    const double smoothing = windows.parameter[step];
    const double trending = windows.second_parameter;
    double level = values[0];
    double trend = values[1] - values[0];
    for (const double value : values.subspan(1)) {
      const double next = smoothing * value + (1 - smoothing) * (level + trend);
      trend = trending * (next - level) + (1 - trending) * trend;
      level = next;
    }
    return level;
  });
}

template <bool kIsLast>
void time_of_end(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t) {
    return to_seconds(samples.times[kIsLast ? extent.to - 1 : extent.from]);
  });
}

/// Of equal values, the last.
template <int kSign>
void time_of_extreme(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t) {
    Sample best = samples[extent.from];
    for (std::size_t i = extent.from; i < extent.to; ++i) {
      if (kSign * samples.values[i] >= kSign * best.value || std::isnan(best.value)) best = samples[i];
    }
    return to_seconds(best.time);
  });
}

constexpr std::array kFunctions{
    WindowFunction{.name = "mad_over_time", .over_placed = median_deviation},
    WindowFunction{.name = "double_exponential_smoothing", .over_placed = smoothed},
    WindowFunction{.name = "holt_winters", .over_placed = smoothed},
    WindowFunction{.name = "ts_of_first_over_time",
                   .over_placed = time_of_end<false>,
                   .reads_times = true,
                   .interval_rule = IntervalRule::kIgnoresValues},
    WindowFunction{.name = "ts_of_last_over_time",
                   .over_placed = time_of_end<true>,
                   .reads_times = true,
                   .interval_rule = IntervalRule::kIgnoresValues},
    WindowFunction{.name = "ts_of_max_over_time", .over_placed = time_of_extreme<1>, .reads_times = true},
    WindowFunction{.name = "ts_of_min_over_time", .over_placed = time_of_extreme<-1>, .reads_times = true},
};

}  // namespace

std::span<const WindowFunction> experimental_functions() { return kFunctions; }

}  // namespace sketchcar
