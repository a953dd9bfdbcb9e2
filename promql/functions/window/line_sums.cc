#include "promql/functions/window/line_sums.h"

#include <algorithm>
#include <array>

#include "promql/functions/window/walk.h"

// Highway compiles this file once for each kind of processor.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "promql/functions/window/line_sums.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sketchcar::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each lane keeps running sums of its own, so the sum before a sample is that of the vector before it.
LineSums sum_for_lines(SampleSpan run, std::span<const std::uint32_t> from, const std::uint32_t* to) {
  constexpr std::size_t kMostLanes = 4;
  constexpr std::size_t kKinds = 4;
  const hn::CappedTag<double, kMostLanes> lanes;
  const hn::RebindToSigned<decltype(lanes)> words;
  const std::size_t width = hn::Lanes(lanes);
  const std::size_t stride = (run.size() / kMostLanes + 2) * kMostLanes;
  auto* const running = scratch_column<double>(kKinds * (stride + from.size()));

  const auto rounder = hn::Set(lanes, kRounder);
  const auto origin = hn::Sub(hn::Set(words, run.times[0]), hn::BitCast(words, rounder));
  const auto anchor = hn::Set(lanes, run.values[0]);
  auto xs = hn::Zero(lanes);
  auto ys = xs;
  auto squares = xs;
  auto products = xs;
  auto furthest = xs;
  const auto store = [&](double* at) HWY_ATTR {
    hn::StoreU(xs, lanes, at);
    hn::StoreU(ys, lanes, at + stride);
    hn::StoreU(squares, lanes, at + 2 * stride);
    hn::StoreU(products, lanes, at + 3 * stride);
  };
  const auto add = [&](const Millis* times, const double* values) HWY_ATTR {
    const auto millis = hn::Sub(hn::BitCast(lanes, hn::Sub(hn::LoadU(words, times), origin)), rounder);
    const auto x = hn::Mul(millis, hn::Set(lanes, 1.0 / kSecond));
    const auto y = hn::Sub(hn::LoadU(lanes, values), anchor);
    xs = hn::Add(xs, x);
    ys = hn::Add(ys, y);
    squares = hn::Add(squares, hn::Mul(x, x));
    products = hn::Add(products, hn::Mul(x, y));
    furthest = hn::IfThenElse(hn::Gt(hn::Abs(y), furthest), hn::Abs(y), furthest);
  };
  const std::size_t whole = run.size() / width * width;
  std::array<Millis, kMostLanes> last_times;
  std::array<double, kMostLanes> last_values;
  for (std::size_t lane = 0; lane < width; ++lane) {
    const Sample sample = run[std::min(whole + lane, run.size() - 1)];
    last_times[lane] = sample.time;
    last_values[lane] = sample.value;
  }
  for (std::size_t at = 0; at < whole; at += width) {
    store(running + at);
    add(&run.times[at], &run.values[at]);
  }
  store(running + whole);
  add(last_times.data(), last_values.data());
  store(running + whole + width);

  double* const sums = running + kKinds * stride;
  for (std::size_t i = 0; i < from.size(); ++i) {
    const double* const first = running + (from[i] - from[0]);
    const double* const end = running + (to[i] - from[0]);
#pragma GCC unroll 4
    for (std::size_t kind = 0; kind < kKinds; ++kind) {
      const auto parts =
          hn::Sub(hn::LoadU(lanes, end + kind * stride), hn::LoadU(lanes, first + kind * stride));
      sums[kind * from.size() + i] = hn::GetLane(hn::SumOfLanes(lanes, parts));
    }
  }
  return {sums, sums + from.size(), sums + 2 * from.size(), sums + 3 * from.size(),
          hn::GetLane(hn::MaxOfLanes(lanes, furthest))};
}

}  // namespace sketchcar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sketchcar {

HWY_EXPORT(sum_for_lines);

LineSums sum_for_lines(SampleSpan run, std::span<const std::uint32_t> from, const std::uint32_t* to) {
  return HWY_DYNAMIC_DISPATCH(sum_for_lines)(run, from, to);
}

}  // namespace sketchcar
#endif
