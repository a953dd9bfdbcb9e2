// min_over_time and max_over_time, which are NaN only where every value is.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// Passes over NaN with no branch, at the price of not telling "all NaN" from "all kWorst".
template <bool kIsMax>
struct Extreme {
  static constexpr double kWorst = kIsMax ? -kInfiniteValue : kInfiniteValue;
  double best = kWorst;

  void take(double value) { best = kIsMax ? std::max(best, value) : std::min(best, value); }
  void add(Sample sample, Sample) { take(sample.value); }
  void merge(const Extreme& other) { take(other.best); }
};

template <bool kIsMax>
double extreme_of(std::span<const double> values) {
  constexpr double kSign = kIsMax ? 1 : -1;
  constexpr double kWorst = Extreme<kIsMax>::kWorst;
  const double best = kSign * greatest_of(values, kSign);
  return best != kWorst || std::ranges::count(values, kWorst) > 0 ? best : kNotANumber;
}

/// The greatest of the values times `sign`, times `sign`.
SKETCHCAR_CPU_CLONES Lanes<> extremes_of(WindowLanes& lanes, double sign) {
  Lanes<> best;
  best.fill(-kInfiniteValue);
  for (int nth = 0; nth < lanes.longest; ++nth) {
    const Lanes<>& values = lanes.values(nth);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double value = lanes.has(lane, nth, sign * values[lane], -kInfiniteValue);
      best[lane] = value > best[lane] ? value : best[lane];
    }
  }
  for (double& value : best) value *= sign;
  return best;
}

template <bool kIsMax>
void extreme_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fold_windows<Extreme<kIsMax>>(
      samples, windows, 1, out,
      [](SampleSpan window, std::size_t) { return extreme_of<kIsMax>(window.values); },
      [](WindowLanes& lanes) { return extremes_of(lanes, kIsMax ? 1 : -1); },
      [](const Extreme<kIsMax>& fold, Sample, double, std::size_t) {
        return fold.best != fold.kWorst ? std::optional(fold.best) : std::nullopt;
      });
}

template <bool kIsMax>
std::optional<double> of_summary(const WindowSummary& summary, const Windows&, std::size_t) {
  if (summary.count == 0) return absent_value();
  return kIsMax ? summary.max : summary.min;
}

template <bool kIsMax>
constexpr WindowFunction extreme(std::string_view name) {
  return {.name = name,
          .over_placed = extreme_over_time<kIsMax>,
          .from_summary = of_summary<kIsMax>,
          .parts = kExtremesPart,
          .interval_rule = IntervalRule::kMonotone};
}

constexpr std::array kFunctions{extreme<false>("min_over_time"), extreme<true>("max_over_time")};

}  // namespace

std::span<const WindowFunction> extreme_functions() { return kFunctions; }

}  // namespace sketchcar
