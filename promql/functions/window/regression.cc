// deriv and predict_linear: a least-squares line through a window's samples.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"

namespace sketchcar {
namespace {

/// The value against seconds since some origin.
struct Line {
  double slope = 0;
  double intercept = 0;

  double at(double seconds) const { return slope * seconds + intercept; }
};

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
  const auto n = static_cast<double>(samples.size());
  const double x = xs.value();
  const double slope = (products.value() - x * ys.value() / n) / (squares.value() - x * x / n);
  return {slope, ys.value() / n - slope * x / n};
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
