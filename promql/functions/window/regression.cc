// deriv and predict_linear: a least-squares line through a window's samples.

#include <array>
#include <utility>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// The value against seconds since some origin.
struct Line {
  double slope = 0;
  double intercept = 0;

  double at(double seconds) const { return slope * seconds + intercept; }
};

[[gnu::always_inline]] inline Line line_of(double n, double xs, double ys, double products, double squares) {
  const double slope = (products - xs * ys / n) / (squares - xs * xs / n);
  return {slope, ys / n - slope * xs / n};
}

Line fit_in_order(SampleSpan samples, Millis origin) {
  const double first = samples.values[0];
  if (std::ranges::all_of(samples.values, [first](double value) { return value == first; })) {
    return std::isinf(first) ? Line{kNotANumber, kNotANumber} : Line{0, first};
  }
  CompensatedSum xs;
  CompensatedSum ys;
  CompensatedSum products;
  CompensatedSum squares;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double x = to_seconds(samples.times[i] - origin);
    xs.add(x);
    ys.add(samples.values[i]);
    products.add(x * samples.values[i]);
    squares.add(x * x);
  }
  return line_of(static_cast<double>(samples.size()), xs.value(), ys.value(), products.value(),
                 squares.value());
}

/// As fit_in_order(), from the origin of each lane.
SKETCHCAR_CPU_CLONES Lanes<Line> fit_in_lanes(WindowLanes& lanes, const Lanes<Millis> origins) {
  const Lanes<> firsts = lanes.values(0);
  const Lanes<Millis> starts = lanes.times(0);
  Lanes<> leads;
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    leads[lane] = static_cast<double>(starts[lane] - origins[lane]);
  Lanes<> changes{};
  LaneSums xs;
  LaneSums ys;
  LaneSums products;
  LaneSums squares;
  for (int nth = 0; nth < lanes.longest; ++nth) {
    const Lanes<>& values = lanes.values(nth);
    const Lanes<Millis>& times = lanes.times(nth);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double x =
          lanes.has(lane, nth, (as_double(times[lane] - starts[lane]) + leads[lane]) / kSecond, 0);
      const double y = lanes.has(lane, nth, values[lane], 0);
      changes[lane] += lanes.has(lane, nth, std::abs(y - firsts[lane]), 0);
      xs.add(lane, x);
      ys.add(lane, y);
      products.add(lane, x * y);
      squares.add(lane, x * x);
    }
  }
  Lanes<Line> lines;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const Line line = line_of(lanes.counts[lane], xs.value(lane), ys.value(lane), products.value(lane),
                              squares.value(lane));
    lines[lane] = changes[lane] == 0 ? Line{0, firsts[lane]} : line;
  }
  return lines;
}

/// A line against seconds since an anchor, with how far rounding might set it apart from fit_in_order().
struct RoughLine {
  Line line;
  Millis anchor = 0;
  double slope_error = 0;
  double level_error = 0;
};

/// Fits windows from the differences of running sums, which start afresh every few windows to stay small.
class RunningFit {
 public:
  /// `reach` bounds the seconds from a sample to the origin that fit_in_order() would use.
  RunningFit(SampleSpan samples, double reach)
      : samples_(samples), reach_(reach), before_(scratch_column<Sums>(samples.size() + 1)) {}

  /// Requires a window that is not empty and has moved only forward.
  [[gnu::always_inline]] RoughLine over(Extent extent) {
    constexpr std::size_t kWindowsPerRun = 6;
    if (extent.from >= reached_ || extent.to - start_ > kWindowsPerRun * extent.size()) restart(extent);
    add_until(extent.to);
    if (const double last = samples_.values[extent.to - 1]; last_move_ <= extent.from && std::isfinite(last))
      return {{0, last}};

    const Sums& earlier = before_[extent.from - start_];
    const auto n = static_cast<double>(static_cast<std::int64_t>(extent.size()));
    const double share = 1 / n;
    const double xs = sums_.x - earlier.x;
    const double mean = (sums_.y - earlier.y) * share;
    const double inverse_variance = 1 / (sums_.xx - earlier.xx - xs * xs * share);
    const double slope = (sums_.xy - earlier.xy - xs * mean) * inverse_variance;

    // Prometheus rounds at the size of the values, and this at the size of the run.
    const double rounding = std::numeric_limits<double>::epsilon() * (4 + std::sqrt(n));
    const double level = std::abs(anchor_.value) + furthest_;
    const auto run = static_cast<double>(static_cast<std::int64_t>(reached_ - start_));
    const double span = seconds_to(reached_ - 1);
    const double rounded =
        n * reach_ * (level + std::abs(slope) * reach_) + run * span * (furthest_ + std::abs(slope) * span);
    return {.line = {slope, anchor_.value + mean - slope * xs * share},
            .anchor = anchor_.time,
            .slope_error = rounding * rounded * std::abs(inverse_variance),
            .level_error = rounding * (level + furthest_ * run * share)};
  }

 private:
  /// Over the samples' distances from the anchor, in seconds and in value.
  struct Sums {
    double x = 0;
    double y = 0;
    double xx = 0;
    double xy = 0;
  };

  double seconds_to(std::size_t index) const {
    return static_cast<double>(samples_.times[index] - anchor_.time) * (1.0 / kSecond);
  }

  [[gnu::always_inline]] void restart(Extent extent) {
    start_ = reached_ = last_move_ = extent.from;
    anchor_ = samples_[start_];
    previous_ = anchor_.value;
    sums_ = {};
    furthest_ = 0;
  }

  [[gnu::always_inline]] void add_until(std::size_t end) {
    for (; reached_ < end; ++reached_) {
      const double value = samples_.values[reached_];
      const double x = seconds_to(reached_);
      const double y = value - anchor_.value;
      before_[reached_ - start_] = sums_;
      sums_ = {sums_.x + x, sums_.y + y, sums_.xx + x * x, sums_.xy + x * y};
      furthest_ = std::max(furthest_, std::abs(y));
      last_move_ = std::exchange(previous_, value) == value ? last_move_ : reached_;
    }
  }

  const SampleSpan samples_;
  const double reach_;
  Sums* const before_;  // Each sample from `start_` on.
  Sums sums_;
  Sample anchor_;
  double previous_ = 0;
  double furthest_ = 0;
  std::size_t start_ = 0;
  std::size_t reached_ = 0;
  std::size_t last_move_ = 0;  // The last sample that differs from the one before.
};

/// A value and how far it may be from Prometheus's.
struct Rough {
  double value;
  double error;
};

/// As fold_each_window(), but long windows are fitted roughly wherever from_line(fit, step) is close enough.
template <typename InOrder, typename InLanes, typename FromLine>
void fit_windows(SampleSpan samples, const PlacedWindows& windows, double reach, std::span<double> out,
                 InOrder in_order, InLanes in_lanes, FromLine from_line) {
  constexpr std::size_t kFewSteps = 4;
  constexpr double kTolerance = 5e-10;
  if (windows.ends.count < kFewSteps || are_short(windows))
    return fold_each_window(samples, windows, 2, out, in_order, in_lanes);
  RunningFit fit(samples, reach);
  for (std::size_t step = 0; step < windows.ends.count; ++step) {
    const Extent extent{windows.from()[step], windows.to()[step]};
    if (extent.to < extent.from + 2) {
      out[step] = absent_value();
      continue;
    }
    const auto [value, error] = from_line(fit.over(extent), step);
    const bool is_close = std::isfinite(value) && error <= kTolerance * std::abs(value);
    out[step] = is_close ? value : in_order(extent.of(samples), step);
  }
}

void deriv(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fit_windows(
      samples, windows, to_seconds(windows.length), out,
      [](SampleSpan window, std::size_t) { return fit_in_order(window, window.times[0]).slope; },
      [](WindowLanes& lanes) {
        Lanes<> slopes;
        std::ranges::transform(fit_in_lanes(lanes, lanes.times(0)), slopes.begin(), &Line::slope);
        return slopes;
      },
      [](const RoughLine& fit, std::size_t) { return Rough{fit.line.slope, fit.slope_error}; });
}

void predict_linear(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  const Grid times = windows.ends.shifted(windows.offset);
  const double reach = to_seconds(windows.length + std::abs(windows.offset));
  fit_windows(
      samples, windows, reach, out,
      [&](SampleSpan window, std::size_t step) {
        return fit_in_order(window, times.at(step)).at(windows.parameter[step]);
      },
      [&](WindowLanes& lanes) {
        Lanes<Millis> origins{};
        for (std::size_t lane = 0; lane < lanes.size; ++lane)
          origins[lane] = times.at(lanes.first_step + lane);
        const Lanes<Line> lines = fit_in_lanes(lanes, origins);
        Lanes<> values{};
        for (std::size_t lane = 0; lane < lanes.size; ++lane)
          values[lane] = lines[lane].at(windows.parameter[lanes.first_step + lane]);
        return values;
      },
      [&](const RoughLine& fit, std::size_t step) {
        const double ahead = windows.parameter[step];
        return Rough{fit.line.at(to_seconds(times.at(step) - fit.anchor) + ahead),
                     fit.level_error + fit.slope_error * (reach + std::abs(ahead))};
      });
}

constexpr std::array kFunctions{
    WindowFunction{.name = "deriv", .over_placed = deriv},
    WindowFunction{.name = "predict_linear", .over_placed = predict_linear},
};

}  // namespace

std::span<const WindowFunction> regression_functions() { return kFunctions; }

}  // namespace sketchcar
