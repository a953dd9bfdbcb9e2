// rate, increase, delta, irate and idelta. Samples give Prometheus's result bit for bit, so that a threshold
// which a steady counter meets exactly falls on the same side.

#include <array>

#include "promql/functions/window/extrapolation.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/scans.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

enum class Kind { kRate, kIncrease, kDelta };

/// A window reaches back less than 1.1 times the time between its outer samples. So a counter whose first
/// value is more than this many times its change did not start from zero inside it.
constexpr double kNearZero = 1.11;

[[gnu::always_inline]] inline Spacing spacing_of(const PlacedWindows& windows, PlacedWindows::Margins margins,
                                                 std::size_t step) {
  return {margins.leads[step], static_cast<double>(windows.length) - margins.leads[step] - margins.lags[step],
          static_cast<double>(static_cast<std::int32_t>(windows.to()[step] - windows.from()[step]))};
}

/// Gives each window's factor, which is absent where it has too few samples.
SKETCHCAR_CPU_CLONES void find_factors(Kind kind, const PlacedWindows& windows,
                                       PlacedWindows::Margins margins, double* __restrict factors) {
  constexpr std::size_t kRun = 8;
  const Extrapolation extrapolation(kind == Kind::kRate, windows);
  const std::uint32_t* const from = windows.from().data();
  const std::uint32_t* const to = windows.to().data();
  const std::size_t steps = windows.ends.count;
  const auto compute = [&](std::size_t first, std::size_t count) __attribute__((always_inline)) {
    for (std::size_t step = first; step < first + count; ++step) {
      const Spacing spacing = spacing_of(windows, margins, step);
      factors[step] = kept_if(spacing.count >= 2, extrapolation.factor(spacing));
    }
  };
  // Scrapes are regular, so most windows are the one before moved by a step, which spares the divisions.
  const auto are_alike = [&](std::size_t first) __attribute__((always_inline)) {
    const auto change = [](const double* at) {
      return std::bit_cast<std::uint64_t>(at[0]) ^ std::bit_cast<std::uint64_t>(at[-1]);
    };
    std::uint64_t times = 0;
    std::uint32_t counts = 0;
#pragma GCC unroll 1
    for (std::size_t step = first; step < first + kRun; ++step) {
      times |= change(margins.leads + step) | change(margins.lags + step);
      counts |= to[step] - to[step - 1] - from[step] + from[step - 1];
    }
    return (times | counts) == 0;
  };
  std::size_t first = 0;
  for (; first + kRun <= steps; first += kRun) {
    if (first > 0 && are_alike(first)) {
      std::fill_n(factors + first, kRun, double{factors[first - 1]});
    } else {
      compute(first, kRun);
    }
  }
  compute(first, steps - first);
}

const double* factors_of(Kind kind, std::span<const Millis> times, const PlacedWindows& windows) {
  return windows.derived(
      1, [&](double* factors) { find_factors(kind, windows, windows.margins(times), factors); });
}

/// Right for a gauge. It is for a counter too if that has no reset and this returns false.
bool plain_changes(Kind kind, SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  std::size_t first = 0;
  std::size_t end = windows.ends.count;
  while (first < end && windows.to()[first] < 2) out[first++] = absent_value();
  while (first < end && windows.from()[end - 1] + 2 > samples.size()) out[--end] = absent_value();
  return scale_changes(samples.values.data(), windows.from().subspan(first, end - first),
                       windows.to().data() + first, factors_of(kind, samples.times, windows) + first,
                       kNearZero, out.data() + first);
}

void delta(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  plain_changes(Kind::kDelta, samples, windows, out);
}

[[gnu::noinline]] double near_zero(Kind kind, const SampleSpan& samples, const PlacedWindows& windows,
                                   std::size_t step, double change) {
  return Extrapolation(kind == Kind::kRate, windows)
      .of_counter(spacing_of(windows, windows.margins(samples.times), step),
                  samples.values[windows.from()[step]], change);
}

template <Kind kKind>
void counter_change(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  thread_local std::vector<std::uint32_t> resets;
  resets.clear();
  if (!samples.never_falls) find_falls(samples.values, resets);
  if (resets.empty() && !plain_changes(kKind, samples, windows, out)) return;

  const double* const factors = factors_of(kKind, samples.times, windows);
  const double* const values = samples.values.data();
  resets.push_back(static_cast<std::uint32_t>(samples.size()));
  const std::uint32_t* next_reset = resets.data();
  walk_windows(windows, 2, out, [&](Extent extent, std::size_t step) {
    double change = values[extent.to - 1] - values[extent.from];
    while (*next_reset <= extent.from) ++next_reset;
    for (const std::uint32_t* reset = next_reset; *reset < extent.to; ++reset) change += values[*reset - 1];
    const bool is_plain = values[extent.from] > kNearZero * change || change == 0;
    return is_plain ? change * factors[step] : near_zero(kKind, samples, windows, step, change);
  });
}

template <Kind kKind>
std::optional<double> extrapolated_summary(const WindowSummary& summary, const Windows& windows,
                                           std::size_t step) {
  if (summary.count < 2) return absent_value();
  const Sample first = summary.first;
  double change = summary.last.value - first.value;
  if (kKind != Kind::kDelta && summary.resets > 0) {
    const double lost = summary.lost_to_resets.value();
    change += lost;
    // After an overflow or heavy cancellation, the result depends on the order of the additions.
    constexpr double kCancellation = 1e-6;
    if (!std::isfinite(lost) || (summary.resets > 1 && std::abs(change) < kCancellation * std::abs(lost))) {
      return std::nullopt;
    }
  }
  const Spacing spacing = spacing_of(first.time, summary.last.time, summary.count, windows, step);
  const Extrapolation extrapolation(kKind == Kind::kRate, windows);
  return kKind == Kind::kDelta ? change * extrapolation.factor(spacing)
                               : extrapolation.of_counter(spacing, first.value, change);
}

inline double rise(double previous, double last) { return last - (last < previous ? 0 : previous); }

double instant_rate(Sample previous, Sample last) {
  return rise(previous.value, last.value) / to_seconds(last.time - previous.time);
}

double instant_delta(Sample previous, Sample last) { return last.value - previous.value; }

SKETCHCAR_CPU_CLONES void divide_rises(const double* previous, std::span<const double> seconds,
                                       double* __restrict out) {
  for (std::size_t step = 0; step < seconds.size(); ++step)
    out[step] = unless_absent(seconds[step], rise(previous[step], out[step]) / seconds[step]);
}

void irate(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  const std::size_t steps = windows.ends.count;
  const double* const seconds = windows.derived(1, [&](double* column) {
    walk_windows(windows, 2, {column, steps}, [&](Extent extent, std::size_t) {
      return to_seconds(samples.times[extent.to - 1] - samples.times[extent.to - 2]);
    });
  });
  auto* const previous = scratch_column<double>(steps);
  pick(samples.values, windows.to(), -2, previous);
  pick(samples.values, windows.to(), -1, out.data());
  divide_rises(previous, {seconds, steps}, out.data());
}

void idelta(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  walk_windows(windows, 2, out, [&](Extent extent, std::size_t) {
    return instant_delta(samples[extent.to - 2], samples[extent.to - 1]);
  });
}

template <double (*kOf)(Sample, Sample)>
std::optional<double> of_last_two_summary(const WindowSummary& summary, const Windows&, std::size_t) {
  return summary.count < 2 ? absent_value() : kOf(summary.previous, summary.last);
}

template <Kind kKind>
constexpr WindowFunction extrapolating(std::string_view name) {
  return {.name = name,
          .over_placed = kKind == Kind::kDelta ? delta : counter_change<kKind>,
          .values_read = kKind == Kind::kDelta ? ValuesRead::kOuter : ValuesRead::kOuterOfRising,
          .from_summary = extrapolated_summary<kKind>,
          .parts = kKind == Kind::kDelta ? kEndsPart : SummaryParts{kEndsPart | kCounterPart}};
}

constexpr std::array kFunctions{
    extrapolating<Kind::kRate>("rate"),
    extrapolating<Kind::kIncrease>("increase"),
    extrapolating<Kind::kDelta>("delta"),
    WindowFunction{.name = "irate",
                   .over_placed = irate,
                   .values_read = ValuesRead::kLastTwo,
                   .reads_times = true,
                   .from_summary = of_last_two_summary<instant_rate>,
                   .parts = kEndsPart},
    WindowFunction{.name = "idelta",
                   .over_placed = idelta,
                   .values_read = ValuesRead::kLastTwo,
                   .from_summary = of_last_two_summary<instant_delta>,
                   .parts = kEndsPart},
};

}  // namespace

std::span<const WindowFunction> rate_functions() { return kFunctions; }

}  // namespace sketchcar
