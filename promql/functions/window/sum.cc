// sum_over_time and avg_over_time.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"

namespace sketchcar {
namespace {

struct Total {
  CompensatedSum sum;
  double magnitude = 0;  ///< The sum of absolute values.

  void add(Sample sample, Sample) {
    sum.add(sample.value);
    magnitude += std::abs(sample.value);
  }
  void merge(const Total& other) {
    sum.add(other.sum);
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
  for (const double value : samples.values) total.add({0, value}, {});
  return total;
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
      samples, windows, 1, out, [](SampleSpan window, std::size_t) { return total_of(window).sum.value(); },
      [](const Total& total, Sample, double, std::size_t) {
        return total.is_robust() ? std::optional(total.sum.value()) : std::nullopt;
      });
}

void avg_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fold_windows<Total>(
      samples, windows, 1, out,
      [&](SampleSpan window, std::size_t) { return mean_in_order(window, windows.dialect); },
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
