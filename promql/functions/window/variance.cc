// stdvar_over_time and stddev_over_time.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// Welford's method with compensated sums.
double variance_in_order(std::span<const double> values, const Dialect& dialect) {
  CompensatedSum mean;
  CompensatedSum squares;
  double count = 0;
  for (const double value : values) {
    const double deviation = value - mean.value();
    mean.add(deviation / ++count);
    squares.add(deviation * (value - mean.value()));
  }
  // Older versions let an overflow spoil the compensation.
  return std::isinf(squares.sum) && !dialect.since(2, 54) ? kNotANumber : squares.value() / count;
}

SKETCHCAR_CPU_CLONES Lanes<> variances_of(WindowLanes& lanes) {
  LaneSums means;
  LaneSums squares;
  for (int nth = 0; nth < lanes.longest; ++nth) {
    const Lanes<>& values = lanes.values(nth);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double deviation = lanes.has(lane, nth, values[lane] - means.value(lane), 0);
      means.add(lane, deviation / (nth + 1));
      squares.add(lane, lanes.has(lane, nth, deviation * (values[lane] - means.value(lane)), 0));
    }
  }
  Lanes<> variances;
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    variances[lane] = squares.value(lane) / lanes.counts[lane];
  return variances;
}

/// Where the spread is under a millionth of the mean, Prometheus's own rounding shows in the ninth digit, and
/// only its order of operations gives its result.
bool is_robust(double variance, double mean) {
  constexpr double kLeastSpread = 1e-6;
  return std::isfinite(variance) && variance >= (kLeastSpread * mean) * (kLeastSpread * mean);
}

struct Moments {
  double sum = 0;  ///< Of distances from the anchor.
  double squares = 0;

  void add(Sample sample, Sample anchor) {
    const double distance = sample.value - anchor.value;
    sum += distance;
    squares += distance * distance;
  }
  void merge(const Moments& other) {
    sum += other.sum;
    squares += other.squares;
  }
};

std::optional<double> variance_of(const Moments& moments, Sample anchor, double count, std::size_t) {
  if (moments.squares == 0 || std::isnan(moments.squares)) return moments.squares;
  const double shift = moments.sum / count;
  const double variance = moments.squares / count - shift * shift;
  constexpr double kFarAnchor = 1000;  // An outlier as the anchor makes that subtraction cancel.
  if (shift * shift > kFarAnchor * variance || !is_robust(variance, anchor.value + shift))
    return std::nullopt;
  return variance;
}

void stdvar_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fold_windows<Moments>(
      samples, windows, may_be_rough(windows), out,
      [&](SampleSpan window, std::size_t) { return variance_in_order(window.values, windows.dialect); },
      variances_of, variance_of);
}

std::optional<double> stdvar_of_summary(const WindowSummary& summary, const Windows&, std::size_t) {
  if (summary.count == 0) return absent_value();
  if (summary.specials != 0) return kNotANumber;
  if (summary.min == summary.max) return 0;
  const auto count = static_cast<double>(summary.count);
  const double variance = summary.squared_deviations / count;
  return is_robust(variance, summary.sum.value() / count) ? std::optional(variance) : std::nullopt;
}

double root_of(double variance) { return is_absent(variance) ? variance : std::sqrt(variance); }

void stddev_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  stdvar_over_time(samples, windows, out);
  for (double& value : out.first(windows.ends.count)) value = root_of(value);
}

std::optional<double> stddev_of_summary(const WindowSummary& summary, const Windows& windows,
                                        std::size_t step) {
  const std::optional<double> variance = stdvar_of_summary(summary, windows, step);
  return variance ? std::optional(root_of(*variance)) : std::nullopt;
}

constexpr SummaryParts kParts = kVariancePart | kSumPart | kExtremesPart;

constexpr std::array kFunctions{
    WindowFunction{.name = "stdvar_over_time",
                   .over_placed = stdvar_over_time,
                   .from_summary = stdvar_of_summary,
                   .parts = kParts,
                   .is_rough = true},
    WindowFunction{.name = "stddev_over_time",
                   .over_placed = stddev_over_time,
                   .from_summary = stddev_of_summary,
                   .parts = kParts,
                   .is_rough = true},
};

}  // namespace

std::span<const WindowFunction> variance_functions() { return kFunctions; }

}  // namespace sketchcar
