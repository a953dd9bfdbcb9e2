#include "promql/model/window_summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

using Values = std::span<const double>;

SummaryParts with_implied(SummaryParts parts) {
  if ((parts & kVariancePart) != 0) parts |= kSumPart | kExtremesPart;
  if ((parts & kCounterPart) != 0) parts |= kEndsPart;
  return parts;
}

/// How often the values rise, if they never fall and none is NaN. With no early exit, it vectorises.
SKETCHCAR_CPU_CLONES std::optional<std::uint64_t> count_rises(Values values) {
  std::uint64_t rises = 0;
  std::uint64_t no_falls = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    rises += values[i] > values[i - 1] ? 1 : 0;
    no_falls += values[i] >= values[i - 1] ? 1 : 0;
  }
  return no_falls + 1 == values.size() ? std::optional(rises) : std::nullopt;
}

/// The view lasts until this thread's next call.
SampleSpan without_stale_markers(SampleSpan samples) {
  if (count_stale_markers(samples.values) == 0) return samples;
  thread_local SampleBuffer kept;
  kept.clear();
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!is_stale(samples.values[i])) kept.push_back(samples[i]);
  }
  return kept.span();
}

/// In several lanes, so that no addition waits for the one before.
SKETCHCAR_CPU_CLONES CompensatedSum sum_if_finite(Values values) {
  constexpr std::size_t kWidth = 16;
  CompensatedSum total;
  if (values.size() >= 4 * kWidth) {
    std::array<double, kWidth> sums{};
    std::array<double, kWidth> compensations{};
    for (; values.size() >= kWidth; values = values.subspan(kWidth)) {
#pragma GCC unroll 1
      for (std::size_t lane = 0; lane < kWidth; ++lane)
        add_finite(sums[lane], compensations[lane], values[lane]);
    }
    for (std::size_t lane = 0; lane < kWidth; ++lane) {
      add_finite(total.sum, total.compensation, sums[lane]);
      total.compensation += compensations[lane];
    }
  }
  for (const double value : values) add_finite(total.sum, total.compensation, value);
  return total;
}

void summarise_sum(Values values, WindowSummary& summary) {
  summary.sum = sum_if_finite(values);
  if (std::isfinite(summary.sum.value())) return;
  summary.sum = {};
  for (const double value : values) {
    if (std::isfinite(value)) {
      summary.sum.add(value);
    } else if (std::isnan(value)) {
      summary.specials |= WindowSummary::kHasNan;
    } else {
      summary.specials |=
          value > 0 ? WindowSummary::kHasPositiveInfinity : WindowSummary::kHasNegativeInfinity;
    }
  }
}

SKETCHCAR_CPU_CLONES void summarise_extremes(Values values, WindowSummary& summary) {
  constexpr std::size_t kWidth = 16;
  const auto first = std::ranges::find_if(values, [](double value) { return !std::isnan(value); });
  if (first == values.end()) return;
  // A NaN loses every comparison.
  double min = *first;
  double max = *first;
  if (values.size() >= 4 * kWidth) {
    std::array<double, kWidth> mins{};
    mins.fill(min);
    std::array<double, kWidth> maxes = mins;
    for (; values.size() >= kWidth; values = values.subspan(kWidth)) {
#pragma GCC unroll 1
      for (std::size_t lane = 0; lane < kWidth; ++lane) {
        const double value = values[lane];
        mins[lane] = value < mins[lane] ? value : mins[lane];
        maxes[lane] = value > maxes[lane] ? value : maxes[lane];
      }
    }
    min = std::ranges::min(mins);
    max = std::ranges::max(maxes);
  }
  for (const double value : values) {
    min = value < min ? value : min;
    max = value > max ? value : max;
  }
  summary.min = min;
  summary.max = max;
}

/// The corrected two-pass formula (Chan, Golub and LeVeque, 1983).
double squared_deviations_of(Values values, double mean) {
  double squares = 0;
  double drift = 0;
  for (const double value : values) {
    drift += value - mean;
    squares += (value - mean) * (value - mean);
  }
  return squares - drift * (drift / static_cast<double>(values.size()));
}

void count_step(double from, double to, WindowSummary& summary) {
  if (to < from) [[unlikely]] {
    summary.lost_to_resets.add(from);
    ++summary.resets;
  }
  const bool are_both_nan = std::isnan(from) && std::isnan(to);
  summary.changes += static_cast<std::uint64_t>(to != from) - static_cast<std::uint64_t>(are_both_nan);
}

/// To twice a double's precision, since two means may differ by far less than their size.
CompensatedSum mean_of(const WindowSummary& summary) {
  const auto count = static_cast<double>(summary.count);
  const double rounded = summary.sum.sum / count;
  return {rounded, (std::fma(-rounded, count, summary.sum.sum) + summary.sum.compensation) / count};
}

double merged_squared_deviations(const WindowSummary& a, const WindowSummary& b) {
  if (a.min == b.max && a.max == b.min) return 0;  // All values are equal.
  const CompensatedSum mean_a = mean_of(a);
  const CompensatedSum mean_b = mean_of(b);
  const double gap = (mean_b.sum - mean_a.sum) + (mean_b.compensation - mean_a.compensation);
  const auto count_a = static_cast<double>(a.count);
  const auto count_b = static_cast<double>(b.count);
  return a.squared_deviations + b.squared_deviations + gap * gap * (count_a * count_b / (count_a + count_b));
}

}  // namespace

WindowSummary WindowSummary::of(SampleSpan samples, SummaryParts parts) {
  WindowSummary summary;
  if (!samples.empty() && is_stale(samples.values.back())) summary.stale_time = samples.times.back();
  samples = without_stale_markers(samples);
  if (samples.empty()) return summary;

  parts = with_implied(parts);
  const Values values = samples.values;
  summary.count = samples.size();
  summary.first = samples[0];
  summary.last = samples[samples.size() - 1];
  if (samples.size() >= 2) summary.previous = samples[samples.size() - 2];
  if ((parts & kSumPart) != 0) summarise_sum(values, summary);
  if ((parts & kExtremesPart) != 0) summarise_extremes(values, summary);
  if ((parts & kVariancePart) != 0 && summary.min != summary.max) {
    summary.squared_deviations =
        squared_deviations_of(values, summary.sum.value() / static_cast<double>(summary.count));
  }
  if ((parts & kCounterPart) != 0) {
    const std::optional<std::uint64_t> rises = count_rises(values);
    summary.changes = rises.value_or(0);
    for (std::size_t i = 1; !rises && i < values.size(); ++i) count_step(values[i - 1], values[i], summary);
  }
  return summary;
}

void WindowSummary::append(const WindowSummary& later, SummaryParts parts) {
  if (later.count == 0) {
    stale_time = std::max(stale_time, later.stale_time);
    return;
  }
  if (count == 0) {
    *this = later;
    return;
  }
  parts = with_implied(parts);
  if ((parts & kVariancePart) != 0) squared_deviations = merged_squared_deviations(*this, later);
  if ((parts & kSumPart) != 0) {
    sum.add(later.sum);
    specials |= later.specials;
  }
  if ((parts & kExtremesPart) != 0) {
    if (later.min < min || std::isnan(min)) min = later.min;
    if (later.max > max || std::isnan(max)) max = later.max;
  }
  if ((parts & kCounterPart) != 0) {
    count_step(last.value, later.first.value, *this);
    if (later.resets != 0) lost_to_resets.add(later.lost_to_resets);
    resets += later.resets;
    changes += later.changes;
  }
  previous = later.count >= 2 ? later.previous : last;
  last = later.last;
  count += later.count;
  stale_time = later.stale_time;
}

}  // namespace sketchcar
