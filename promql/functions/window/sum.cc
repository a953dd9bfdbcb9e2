// sum_over_time and avg_over_time.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

struct Total {
  CompensatedSum sum;
  double magnitude = 0;  ///< The sum of absolute values.

  void add(Sample sample, Sample) {
    add_finite(sum.sum, sum.compensation, sample.value);
    magnitude += std::abs(sample.value);
  }
  void merge(const Total& other) {
    add_finite(sum.sum, sum.compensation, other.sum.sum);
    sum.compensation += other.sum.compensation;
    magnitude += other.magnitude;
  }
  /// Whether every way of adding these values agrees: nothing overflows, and little cancels.
  bool is_robust() const {
    constexpr double kCancellation = 1e-5;
    return std::isnan(magnitude) ||
           (std::isfinite(magnitude) && std::abs(sum.sum) >= kCancellation * magnitude);
  }
};

Total total_of(SampleSpan samples) {
  Total total;
  for (const double value : samples.values) {
    total.sum.add(value);
    total.magnitude += std::abs(value);
  }
  return total;
}

SKETCHCAR_CPU_CLONES LaneSums totals_of(WindowLanes& lanes) {
  LaneSums totals;
  for (int nth = 0; nth < lanes.longest; ++nth) {
    const Lanes<>& values = lanes.values(nth);
    for (std::size_t lane = 0; lane < kLanes; ++lane) totals.add(lane, lanes.has(lane, nth, values[lane], 0));
  }
  return totals;
}

Lanes<> sums_of(WindowLanes& lanes) {
  const LaneSums totals = totals_of(lanes);
  Lanes<> sums;
  for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] = totals.value(lane);
  return sums;
}

SKETCHCAR_CPU_CLONES Lanes<> means_of(WindowLanes& lanes, const Dialect& dialect) {
  Lanes<> means;
  means.fill(kNotANumber);
  if (!dialect.since(2, 55)) return means;
  const LaneSums totals = totals_of(lanes);
  const bool divides_apart = dialect.since(3, 5);
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const double count = lanes.counts[lane];
    means[lane] = divides_apart ? totals.sums[lane] / count + totals.compensations[lane] / count
                                : totals.value(lane) / count;
  }
  return means;
}

/// The mean as versions before 2.55 find it, and later ones once the sum overflows.
double running_mean(std::span<const double> values) {
  CompensatedSum mean;
  double count = 0;
  for (const double value : values) {
    ++count;
    if (std::isinf(mean.sum) && (std::isfinite(value) || value == mean.sum)) continue;
    mean.add(value / count - mean.sum / count);
  }
  return mean.value();
}

double mean_in_order(SampleSpan samples, const Dialect& dialect) {
  constexpr std::size_t kShortWindow = 32;
  const bool sums_first = dialect.since(2, 55);
  if (!sums_first && samples.size() <= kShortWindow) return running_mean(samples.values);
  const Total total = total_of(samples);
  const bool can_divide = sums_first ? std::isfinite(total.sum.sum) : total.is_robust();
  return can_divide ? mean_of(total.sum, static_cast<double>(samples.size()), dialect)
                    : running_mean(samples.values);
}

void sum_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fold_windows<Total>(
      samples, windows, is_worth_sliding(windows), out,
      [](SampleSpan window, std::size_t) { return total_of(window).sum.value(); }, sums_of,
      [](const Total& total, Sample, double, std::size_t) {
        return total.is_robust() ? std::optional(total.sum.value()) : std::nullopt;
      });
}

void avg_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fold_windows<Total>(
      samples, windows, is_worth_sliding(windows), out,
      [&](SampleSpan window, std::size_t) { return mean_in_order(window, windows.dialect); },
      [&](WindowLanes& lanes) { return means_of(lanes, windows.dialect); },
      [&](const Total& total, Sample, double count, std::size_t) {
        return total.is_robust() ? std::optional(mean_of(total.sum, count, windows.dialect)) : std::nullopt;
      });
}

/// The sum, and so the mean, of values among which some are not finite.
double of_specials(std::uint8_t specials) {
  if (specials == WindowSummary::kHasPositiveInfinity) return kInfiniteValue;
  if (specials == WindowSummary::kHasNegativeInfinity) return -kInfiniteValue;
  return kNotANumber;
}

/// A running mean rounds at the size of the largest value, which shows where large values cancel.
bool running_mean_strays(const WindowSummary& summary) {
  const double drift = 1e-15 * std::max(std::abs(summary.min), std::abs(summary.max));
  return drift > std::max(1e-9 * std::abs(summary.sum.value()) / static_cast<double>(summary.count), 1e-12);
}

template <bool kIsMean>
std::optional<double> of_summary(const WindowSummary& summary, const Windows& windows, std::size_t) {
  if (summary.count == 0) return absent_value();
  if (!std::isfinite(summary.sum.value())) return std::nullopt;
  if (summary.specials != 0) return of_specials(summary.specials);
  if (kIsMean && !windows.dialect.since(2, 55) && running_mean_strays(summary)) return std::nullopt;
  return kIsMean ? mean_of(summary.sum, static_cast<double>(summary.count), windows.dialect)
                 : summary.sum.value();
}

constexpr std::array kFunctions{
    WindowFunction{.name = "sum_over_time",
                   .over_placed = sum_over_time,
                   .from_summary = of_summary<false>,
                   .parts = kSumPart,
                   .interval_rule = IntervalRule::kMonotone},
    WindowFunction{.name = "avg_over_time",
                   .over_placed = avg_over_time,
                   .from_summary = of_summary<true>,
                   .parts = kSumPart | kExtremesPart,
                   .interval_rule = IntervalRule::kMonotone},
};

}  // namespace

std::span<const WindowFunction> sum_functions() { return kFunctions; }

}  // namespace sketchcar
