// Functions that need only a window's count and an outer sample, the instant selectors among them.

#include <array>

#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

using Readout = double (*)(std::size_t count, Sample last);

double count_of(std::size_t count, Sample) { return static_cast<double>(count); }
double one(std::size_t, Sample) { return 1; }
// A stale marker has the bits of an absent value, so it hides the series with no test.
double last_value(std::size_t, Sample last) { return last.value; }
double last_time(std::size_t, Sample last) {
  return is_stale(last.value) ? absent_value() : to_seconds(last.time);
}

template <Readout kReadout>
void from_samples(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  walk_windows(windows, 1, out,
               [&](Extent extent, std::size_t) { return kReadout(extent.size(), samples[extent.to - 1]); });
}

SKETCHCAR_CPU_CLONES void clear_empty(std::span<const std::uint32_t> from, const std::uint32_t* to,
                                      double* __restrict out) {
  for (std::size_t step = 0; step < from.size(); ++step) {
    const double value = out[step];
    out[step] = to[step] > from[step] ? value : absent_value();
  }
}

void last_values(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  pick(samples.values, windows.to(), -1, out.data());
  clear_empty(windows.from(), windows.to().data(), out.data());
}

void first_values(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  pick(samples.values, windows.from(), 0, out.data());
  clear_empty(windows.from(), windows.to().data(), out.data());
}

std::optional<double> first_of_summary(const WindowSummary& summary, const Windows&, std::size_t) {
  return summary.count == 0 ? absent_value() : summary.first.value;
}

template <Readout kReadout>
std::optional<double> ignoring_staleness(const WindowSummary& summary, const Windows&, std::size_t) {
  return summary.count == 0 ? absent_value() : kReadout(summary.count, summary.last);
}

template <Readout kReadout>
std::optional<double> unless_stale(const WindowSummary& summary, const Windows&, std::size_t) {
  const bool is_hidden = summary.count == 0 || summary.stale_time > summary.last.time;
  return is_hidden ? absent_value() : kReadout(summary.count, summary.last);
}

constexpr std::array kFunctions{
    WindowFunction{.name = "count_over_time",
                   .over_placed = from_samples<count_of>,
                   .values_read = ValuesRead::kLast,
                   .from_summary = ignoring_staleness<count_of>,
                   .interval_rule = IntervalRule::kIgnoresValues},
    WindowFunction{.name = "present_over_time",
                   .over_placed = from_samples<one>,
                   .values_read = ValuesRead::kLast,
                   .reads_only_newest = true,
                   .from_summary = ignoring_staleness<one>,
                   .interval_rule = IntervalRule::kIgnoresValues},
    WindowFunction{.name = "first_over_time",
                   .keeps_metric_name = true,
                   .over_placed = first_values,
                   .values_read = ValuesRead::kOuter,
                   .from_summary = first_of_summary,
                   .parts = kEndsPart,
                   .interval_rule = IntervalRule::kMonotone},
    WindowFunction{.name = "last_over_time",
                   .keeps_metric_name = true,
                   .over_placed = last_values,
                   .values_read = ValuesRead::kLast,
                   .reads_only_newest = true,
                   .from_summary = ignoring_staleness<last_value>,
                   .interval_rule = IntervalRule::kMonotone},
};

constexpr WindowFunction kInstantValue{.name = "instant_value",
                                       .keeps_metric_name = true,
                                       .reads_stale_markers = true,
                                       .over_placed = last_values,
                                       .values_read = ValuesRead::kLast,
                                       .reads_only_newest = true,
                                       .from_summary = unless_stale<last_value>};

constexpr WindowFunction kInstantTimestamp{.name = "timestamp",
                                           .reads_stale_markers = true,
                                           .over_placed = from_samples<last_time>,
                                           .values_read = ValuesRead::kLast,
                                           .reads_times = true,
                                           .reads_only_newest = true,
                                           .from_summary = unless_stale<last_time>};

}  // namespace

std::span<const WindowFunction> presence_functions() { return kFunctions; }
const WindowFunction& instant_value() { return kInstantValue; }
const WindowFunction& instant_timestamp() { return kInstantTimestamp; }

}  // namespace sketchcar
