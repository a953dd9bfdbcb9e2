#include "promql/functions/window/line_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

// Highway compiles this file once for each kind of processor.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "promql/functions/window/line_search.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sketchcar::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, kSpareSteps>;
using Counts = hn::Rebind<std::int32_t, Doubles>;

HWY_INLINE void store_counts(hn::Vec<Doubles> counts, std::uint32_t* out) {
  hn::StoreU(hn::DemoteTo(Counts(), counts), Counts(), reinterpret_cast<std::int32_t*>(out));
}

/// Calls take(step, counts, lags, leads) for a vector of steps at a time. A later call may redo a step.
///
/// Times count from the first step. They are whole numbers, so adding a half keeps a product with an inverse
/// on the same side of each whole number as the quotient.
template <typename Take>
HWY_INLINE void walk_line(const BrokenLine& line, Grid grid, double late, Take take) {
  const Doubles lanes;
  const auto step = static_cast<double>(grid.step);
  const double per_step = 1 / step;
  const auto steps = static_cast<std::int64_t>(grid.count);
  const auto interval = hn::Set(lanes, static_cast<double>(line.slope));
  const auto per_interval = hn::Set(lanes, 1 / static_cast<double>(line.slope));
  const auto half = hn::Mul(per_interval, hn::Set(lanes, 0.5));
  const auto stride = hn::Set(lanes, static_cast<double>(hn::Lanes(lanes)) * step);
  const auto ramp = hn::Mul(hn::Iota(lanes, 0), hn::Set(lanes, step));
  const auto to_next = hn::Sub(interval, hn::Set(lanes, late));
  // The piece at hand has the times from index `from` up to `to`. An empty one comes first.
  std::int32_t from = 0;
  std::int32_t to = 0;
  double first = 0;
  std::int64_t done = 0;
  const auto count_before = [&](std::int64_t end, double next) HWY_ATTR {
    const auto last = hn::Set(lanes, static_cast<double>(to - from - 1));
    const auto first_count = hn::Set(lanes, static_cast<double>(from + 1));
    const auto past_last = hn::Set(lanes, next - first - late);
    auto time = hn::Add(ramp, hn::Set(lanes, static_cast<double>(done) * step - first));
    for (std::int64_t batch = done; batch < end; batch += std::int64_t{kSpareSteps}) {
#pragma GCC unroll 2
      for (std::size_t lane = 0; lane < kSpareSteps; lane += hn::Lanes(lanes)) {
        const auto place = hn::Min(hn::Floor(hn::MulAdd(time, per_interval, half)), last);
        const auto lag = hn::NegMulAdd(place, interval, time);
        take(static_cast<std::size_t>(batch) + lane, hn::Add(place, first_count), lag,
             hn::IfThenElse(hn::Lt(place, last), hn::Sub(to_next, lag), hn::Sub(past_last, time)));
        time = hn::Add(time, stride);
      }
    }
    done = std::max(done, end);
  };
  for (const LinePiece piece : line.pieces) {
    if (static_cast<std::size_t>(to) == line.size) break;
    const auto next = static_cast<double>(
        static_cast<Millis>(piece.level + line.slope * to - static_cast<std::uint64_t>(grid.start)));
    const double before =
        std::min(std::max(std::floor((next - 0.5) * per_step) + 1, 0.0), static_cast<double>(steps));
    count_before(static_cast<std::int64_t>(before), next);
    from = std::exchange(to, static_cast<std::int32_t>(std::min(piece.end, line.size)));
    first = next;
  }
  count_before(steps, 0);
}

void count_line_until(const BrokenLine& line, Grid grid, double late, StepPlaces out) {
  walk_line(line, grid, late, [out](std::size_t step, auto counts, auto lags, auto leads) HWY_ATTR {
    store_counts(counts, out.counts + step);
    hn::StoreU(lags, Doubles(), out.lags + step);
    hn::StoreU(leads, Doubles(), out.leads + step);
  });
}

void find_newest_on_line(const BrokenLine& line, Grid grid, double reach, std::uint32_t* from,
                         std::uint32_t* to) {
  walk_line(line, grid, 0, [=](std::size_t step, auto counts, auto lags, auto) HWY_ATTR {
    const auto is_recent = hn::Le(lags, hn::Set(Doubles(), reach));
    store_counts(counts, to + step);
    store_counts(hn::Sub(counts, hn::IfThenElseZero(is_recent, hn::Min(counts, hn::Set(Doubles(), 1)))),
                 from + step);
  });
}

}  // namespace sketchcar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sketchcar {

HWY_EXPORT(count_line_until);
HWY_EXPORT(find_newest_on_line);

void find_newest_on_line(const BrokenLine& line, Grid grid, double reach, std::uint32_t* from,
                         std::uint32_t* to) {
  HWY_DYNAMIC_DISPATCH(find_newest_on_line)(line, grid, reach, from, to);
}

void count_line_until(const BrokenLine& line, Grid grid, double late, StepPlaces out) {
  HWY_DYNAMIC_DISPATCH(count_line_until)(line, grid, late, out);
}

}  // namespace sketchcar
#endif
