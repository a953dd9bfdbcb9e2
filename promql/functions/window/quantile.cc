// quantile_over_time.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/lane_quantiles.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

std::span<double> scratch_copy(std::span<const double> values) {
  thread_local std::vector<double> copy;
  copy.assign(values.begin(), values.end());
  return copy;
}

/// A quantile of a sliding window. It keeps sorted only a band of values around the last answer, and a count
/// of those below, so most samples cost two comparisons as they enter and leave. When the quantile drifts out
/// of the band, selection finds a new one.
class SlidingQuantile {
 public:
  explicit SlidingQuantile(std::span<const double> values) : values_(values), band_(scratch()) {
    band_.clear();
  }

  double over(Extent extent, double phi) {
    if (const auto fixed = quantile_out_of_range(phi)) return *fixed;
    const QuantileRanks ranks(phi, extent.size());
    slide_to(extent);
    if (ranks.lower < below_ || ranks.upper >= below_ + band_.size()) centre_on(ranks, phi);
    if (band_.empty()) return kNotANumber;
    return ranks.blend(band_[ranks.lower - below_], band_[ranks.upper - below_]);
  }

 private:
  static std::vector<double>& scratch() {
    thread_local std::vector<double> band;
    return band;
  }

  /// Calls `inside` for each value in the band's range, and counts those below it. NaN sorts lowest.
  template <typename Inside>
  std::size_t classify(Extent extent, Inside inside) const {
    const double floor = floor_;
    const double ceiling = ceiling_;
    std::size_t at_least_floor = 0;
    for (const double value : values_.subspan(extent.from, extent.size())) {
      at_least_floor += static_cast<std::size_t>(value >= floor);
      if (std::min(std::max(value, floor), ceiling) == value) inside(value);
    }
    return extent.size() - at_least_floor;
  }

  void slide_to(Extent extent) {
    if (extent.from >= held_.to) band_.clear();
    if (!band_.empty()) {
      const auto after = [&](double value) { return std::upper_bound(band_.begin(), band_.end(), value); };
      below_ += classify({held_.to, extent.to}, [&](double value) { band_.insert(after(value), value); });
      below_ -= classify({held_.from, extent.from}, [&](double value) { band_.erase(after(value) - 1); });
    }
    held_ = extent;
  }

  /// Leaves the band empty where the quantile falls among NaNs.
  void centre_on(const QuantileRanks& ranks, double phi) {
    band_.clear();
    const std::span<double> window = scratch_copy(values_.subspan(held_.from, held_.size()));
    const std::size_t nans = move_nans_first(window);
    if (ranks.lower < nans) return;
    // Three standard deviations of the rank at which steady noise puts a fixed value.
    const auto margin =
        4 + static_cast<std::size_t>(3 * std::sqrt(static_cast<double>(window.size()) * phi * (1 - phi)));
    const std::size_t first = ranks.lower - std::min(margin, ranks.lower - nans);
    const std::size_t last = std::min(ranks.upper + margin, window.size() - 1);
    select_rank(window.subspan(nans), first - nans);
    floor_ = first == nans ? -kInfiniteValue : window[first];
    select_rank(window.subspan(first), last - first);
    ceiling_ = last == window.size() - 1 ? kInfiniteValue : window[last];
    below_ = classify(held_, [&](double value) { band_.push_back(value); });
    std::sort(band_.begin(), band_.end());
  }

  std::span<const double> values_;
  std::vector<double>& band_;  // The held values in [floor_, ceiling_]. Empty until it is next centred.
  Extent held_;
  double floor_ = 0;
  double ceiling_ = 0;
  std::size_t below_ = 0;
};

SKETCHCAR_CPU_CLONES Lanes<> values_or_absent(WindowLanes& lanes, int nth) {
  const Lanes<>& values = lanes.values(nth);
  Lanes<> kept;
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    kept[lane] = lanes.has(lane, nth, values[lane], absent_value());
  return kept;
}

void quantiles_in_lanes(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  thread_local LaneQuantiles quantiles;
  for (std::size_t first = 0; first < windows.ends.count; first += kLanes) {
    WindowLanes lanes(samples, windows, first);
    quantiles.clear();
    for (int nth = 0; nth < lanes.longest; ++nth) quantiles.add(values_or_absent(lanes, nth));
    quantiles.read(windows.parameter.subspan(first), out.subspan(first, lanes.size));
  }
}

void quantile_over_time(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  // Sliding costs little for each window, however long.
  constexpr std::size_t kWorthSliding = 16;
  const bool slides = overlap_heavily(windows);
  const std::size_t most = slides ? kWorthSliding : LaneQuantiles::kMostValues;
  const auto is_short = [most](std::uint32_t from, std::uint32_t to) { return to <= from + most; };
  if (windows.ends.count >= kLanes / 2 && std::ranges::equal(windows.from(), windows.to(), is_short))
    return quantiles_in_lanes(samples, windows, out);
  SlidingQuantile sliding(samples.values);
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t step) {
    const double phi = windows.parameter[step];
    return slides ? sliding.over(extent, phi)
                  : quantile_by_selection(scratch_copy(extent.of(samples).values), phi);
  });
}

constexpr std::array kFunctions{WindowFunction{.name = "quantile_over_time",
                                               .over_placed = quantile_over_time,
                                               .interval_rule = IntervalRule::kMonotone}};

}  // namespace

std::span<const WindowFunction> quantile_functions() { return kFunctions; }

}  // namespace sketchcar
