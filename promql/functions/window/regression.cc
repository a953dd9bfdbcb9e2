// deriv and predict_linear: a least-squares line through a window's samples.

#include <array>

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

/// Sums over the samples' distances from the anchor, in seconds and in value.
struct Scatter {
  double x = 0;
  double y = 0;
  double xx = 0;
  double xy = 0;
  double yy = 0;

  void add(Sample sample, Sample anchor) {
    const double dx = to_seconds(sample.time - anchor.time);
    const double dy = sample.value - anchor.value;
    merge({dx, dy, dx * dx, dx * dy, dy * dy});
  }
  void merge(const Scatter& other) {
    x += other.x;
    y += other.y;
    xx += other.xx;
    xy += other.xy;
    yy += other.yy;
  }
};

/// A line against seconds since the anchor, with how far rounding might set it apart from fit_in_order().
struct RoughLine {
  Line line;
  double slope_error = 0;
  double level_error = 0;
};

/// `reach` bounds the seconds from any sample to the anchor or to the origin that fit_in_order() would use.
RoughLine fit_scatter(const Scatter& sums, Sample anchor, double n, double reach) {
  if (sums.yy == 0) return {{0, anchor.value}};
  const double variance = sums.xx - sums.x * sums.x / n;
  const double slope = (sums.xy - sums.x * sums.y / n) / variance;
  const double rounding = std::numeric_limits<double>::epsilon() * (4 + std::sqrt(n));
  const double level = std::abs(anchor.value) + std::sqrt(sums.yy / n);
  return {.line = {slope, anchor.value + (sums.y - slope * sums.x) / n},
          .slope_error = rounding * n * reach * (level + std::abs(slope) * reach) / variance,
          .level_error = rounding * level};
}

std::optional<double> if_within_rounding(double value, double error) {
  constexpr double kTolerance = 5e-10;
  return std::isfinite(value) && error <= kTolerance * std::abs(value) ? std::optional(value) : std::nullopt;
}

void deriv(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  const double reach = to_seconds(windows.length);
  fold_windows<Scatter>(
      samples, windows, 2, out,
      [](SampleSpan window, std::size_t) { return fit_in_order(window, window.times[0]).slope; },
      [](WindowLanes& lanes) {
        Lanes<> slopes;
        std::ranges::transform(fit_in_lanes(lanes, lanes.times(0)), slopes.begin(), &Line::slope);
        return slopes;
      },
      [reach](const Scatter& sums, Sample anchor, double count, std::size_t) {
        const RoughLine fit = fit_scatter(sums, anchor, count, reach);
        return if_within_rounding(fit.line.slope, fit.slope_error);
      });
}

void predict_linear(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  const Grid times = windows.ends.shifted(windows.offset);
  const double reach = to_seconds(windows.length + std::abs(windows.offset));
  fold_windows<Scatter>(
      samples, windows, 2, out,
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
      [&](const Scatter& sums, Sample anchor, double count, std::size_t step) {
        const RoughLine fit = fit_scatter(sums, anchor, count, reach);
        const double ahead = windows.parameter[step];
        return if_within_rounding(fit.line.at(to_seconds(times.at(step) - anchor.time) + ahead),
                                  fit.level_error + fit.slope_error * (reach + std::abs(ahead)));
      });
}

constexpr std::array kFunctions{
    WindowFunction{.name = "deriv", .over_placed = deriv},
    WindowFunction{.name = "predict_linear", .over_placed = predict_linear},
};

}  // namespace

std::span<const WindowFunction> regression_functions() { return kFunctions; }

}  // namespace sketchcar
