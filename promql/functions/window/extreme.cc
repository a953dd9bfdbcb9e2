// min_over_time and max_over_time, which are NaN only where every value is.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"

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
void extreme_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  if (is_worth_sliding(windows)) {
    SlidingFold<Extreme<kIsMax>> sliding(samples);
    walk_windows(windows, 1, out, [&](Extent extent, std::size_t) { return sliding.over(extent).best; });
  } else {
    find_extremes(kIsMax, samples.values.data(), windows.from(), windows.to().data(), out.data());
  }
  constexpr double kWorst = Extreme<kIsMax>::kWorst;
  for (std::size_t step = 0; step < windows.ends.count; ++step) {
    if (std::bit_cast<std::uint64_t>(out[step]) != std::bit_cast<std::uint64_t>(kWorst)) [[likely]]
      continue;
    const Extent extent{windows.from()[step], windows.to()[step]};
    if (extent.to <= extent.from) {
      out[step] = absent_value();
    } else if (std::ranges::count(extent.of(samples).values, kWorst) == 0) {
      out[step] = kNotANumber;
    }
  }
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
