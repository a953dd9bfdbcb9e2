// deriv and predict_linear: a least-squares line through a window's samples.

#include <array>

#include "promql/functions/statistics.h"
#include "promql/functions/window/families.h"
#include "promql/functions/window/line_sums.h"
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

/// Sets out[i] to the slope of window `steps.from + i`, or if it `predicts` to its line's value ahead. It is
/// NaN where the line may be flat, or rounding may set it too far from that of fit_in_order().
SKETCHCAR_CPU_CLONES void fit_from_sums(SampleSpan run, const LineSums& sums, const PlacedWindows& windows,
                                        Extent steps, bool predicts, double* __restrict out) {
  // The most seconds from a sample to the origin that fit_in_order() would use.
  const double reach = to_seconds(windows.length + (predicts ? std::abs(windows.offset) : 0));
  const std::uint32_t* const from = windows.from().data() + steps.from;
  const std::uint32_t* const to = windows.to().data() + steps.from;
  const double* const ahead = predicts ? windows.parameter.data() + steps.from : sums.x;  // Or anything.
  const double anchor = run.values[0];
  const double size = std::abs(anchor) + sums.furthest;
  const auto samples = static_cast<double>(run.size());
  const double span = to_seconds(run.times.back() - run.times.front());
  Millis now = windows.ends.at(steps.from) + windows.offset - run.times.front();
  for (std::size_t i = 0; i < steps.size(); ++i, now += windows.ends.step) {
    const double n = as_double(Millis{to[i]} - Millis{from[i]});
    const double share = 1 / n;
    const double mean = sums.y[i] * share;
    const double inverse_variance = 1 / (sums.xx[i] - sums.x[i] * sums.x[i] * share);
    const double slope = (sums.xy[i] - sums.x[i] * mean) * inverse_variance;
    const double predicted =
        anchor + mean + slope * (as_double(now) * (1.0 / kSecond) + ahead[i] - sums.x[i] * share);

    // Prometheus rounds at the size of the values, and the running sums at that of their range in the run.
    const double rounding = std::numeric_limits<double>::epsilon() * (4 + std::sqrt(n));
    const double slope_error = rounding * std::abs(inverse_variance) *
                               (n * reach * (size + std::abs(slope) * reach) +
                                samples * span * (sums.furthest + std::abs(slope) * span));
    const double predicted_error =
        rounding * (size + sums.furthest * samples * share) + slope_error * (reach + std::abs(ahead[i]));

    const double value = kept_if(predicts, predicted, slope);
    const double error = kept_if(predicts, predicted_error, slope_error);
    const double if_close = kept_if(error <= kRoughError * std::abs(value), value, kNotANumber);
    out[i] = kept_if(std::abs(slope) > slope_error, if_close, kNotANumber);
  }
}

template <bool kPredicts>
void fit_run(SampleSpan samples, const PlacedWindows& windows, Extent steps, std::span<double> out) {
  const Extent run{windows.from()[steps.from], windows.to()[steps.to - 1]};
  if (run.size() < 2) return;
  const LineSums sums = sum_for_lines(run.of(samples), windows.from().subspan(steps.from, steps.size()),
                                      &windows.to()[steps.from]);
  fit_from_sums(run.of(samples), sums, windows, steps, kPredicts, &out[steps.from]);
}

/// Fits again the windows that their run left open. One outlier spoils a whole run, so they are tried in ever
/// shorter runs before each is done in order.
template <bool kPredicts, typename InOrder>
void fit_the_rest(SampleSpan samples, const PlacedWindows& windows, Extent steps, std::span<double> out,
                  InOrder in_order) {
  constexpr std::size_t kShortestRun = 4;
  const auto is_open = [&](std::size_t step) { return !std::isfinite(out[step]) && !is_absent(out[step]); };
  for (std::size_t step = steps.from; step < steps.to; ++step) {
    if (!is_open(step)) continue;
    Extent open{step, step};
    while (step < steps.to && is_open(step)) open.to = ++step;
    if (open.size() < 2 * kShortestRun) {
      for (std::size_t one = open.from; one < open.to; ++one)
        out[one] = in_order(Extent{windows.from()[one], windows.to()[one]}.of(samples), one);
      continue;
    }
    const std::size_t middle = open.from + open.size() / 2;
    for (const Extent half : {Extent{open.from, middle}, Extent{middle, open.to}}) {
      fit_run<kPredicts>(samples, windows, half, out);
      fit_the_rest<kPredicts>(samples, windows, half, out, in_order);
    }
  }
}

/// As fold_each_window(), but long windows are fitted roughly wherever that is close enough. They are taken
/// in runs of a few lengths, which keeps the running sums small.
template <bool kPredicts, typename InOrder, typename InLanes>
void fit_windows(SampleSpan samples, const PlacedWindows& windows, std::span<double> out, InOrder in_order,
                 InLanes in_lanes) {
  constexpr Millis kLengthsPerRun = 4;
  constexpr std::size_t kVector = 8;
  if (!may_be_rough(windows)) return fold_each_window(samples, windows, 2, out, in_order, in_lanes);

  const std::size_t steps = windows.ends.count;
  auto per_run = static_cast<std::size_t>(1 + kLengthsPerRun * windows.length / windows.ends.step);
  if (per_run > kVector / 2) per_run = (per_run + kVector - 1) / kVector * kVector;
  for (std::size_t first = 0; first < steps; first += per_run)
    fit_run<kPredicts>(samples, windows, {first, std::min(first + per_run, steps)}, out);

  std::size_t flat_until = 0;
  walk_windows(windows, 2, out, [&](Extent window, std::size_t step) {
    if (std::isfinite(out[step])) return out[step];
    flat_until = std::max(flat_until, window.from + 1);
    while (flat_until < window.to && samples.values[flat_until] == samples.values[window.from]) ++flat_until;
    // Two samples stand for a window whose values are all equal.
    return flat_until == window.to ? in_order(samples.slice(window.from, 2), step) : kNotANumber;
  });
  fit_the_rest<kPredicts>(samples, windows, {0, steps}, out, in_order);
}

void deriv(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  fit_windows</*kPredicts=*/false>(
      samples, windows, out,
      [](SampleSpan window, std::size_t) { return fit_in_order(window, window.times[0]).slope; },
      [](WindowLanes& lanes) {
        Lanes<> slopes;
        std::ranges::transform(fit_in_lanes(lanes, lanes.times(0)), slopes.begin(), &Line::slope);
        return slopes;
      });
}

void predict_linear(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  const Grid times = windows.ends.shifted(windows.offset);
  fit_windows</*kPredicts=*/true>(
      samples, windows, out,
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
      });
}

constexpr std::array kFunctions{
    WindowFunction{.name = "deriv", .over_placed = deriv, .reads_times = true, .is_rough = true},
    WindowFunction{
        .name = "predict_linear", .over_placed = predict_linear, .reads_times = true, .is_rough = true},
};

}  // namespace

std::span<const WindowFunction> regression_functions() { return kFunctions; }

}  // namespace sketchcar
