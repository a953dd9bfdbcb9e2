#include "promql/functions/placed_windows.h"

#include <algorithm>
#include <cmath>

#include "promql/functions/window/line_search.h"
#include "promql/functions/window/scans.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"
#include "promql/model/rounder.h"

namespace sketchcar {
namespace {

/// Sets out[step] to the number of `times` that are at or before each step. Scrapes are regular, so each
/// count is guessed from the one before, and the processor runs ahead on that guess while it is checked.
void count_times_until(std::span<const Millis> times, const Grid grid, std::uint32_t* out) {
  std::uint32_t* const end = out + grid.count;
  if (times.empty()) return std::fill(out, end, 0);
  out = std::fill_n(out, grid.within({kStartOfTime, times.front() - 1}).count, 0);
  if (const Grid inner = grid.within({times.front(), times.back() - 1}); inner.count > 0) {
    const double share = static_cast<double>(grid.step) / static_cast<double>(times.back() - times.front());
    const auto stride =
        static_cast<std::size_t>(std::lround(std::min(share, 1.0) * static_cast<double>(times.size() - 1)));
    auto count = static_cast<std::size_t>(std::ranges::upper_bound(times, inner.start) - times.begin());
    Millis time = inner.start;
    for (const std::uint32_t* const inner_end = out + inner.count; out != inner_end;) {
      count = std::min(count, times.size() - 1);
      while (times[count - 1] > time) --count;
      while (times[count] <= time) ++count;
      do {
        *out++ = static_cast<std::uint32_t>(count);
        count += stride;
        time += grid.step;
      } while (out != inner_end && count < times.size() && times[count - 1] <= time && time < times[count]);
    }
  }
  std::fill(out, end, static_cast<std::uint32_t>(times.size()));
}

/// Sets out[step] to `sign` times how far times[step] lies after that step.
SKETCHCAR_CPU_CLONES void measure_from(const Grid grid, const Millis* times, double sign,
                                       double* __restrict out) {
  Millis time = grid.start;
  for (std::size_t step = 0; step < grid.count; ++step, time += grid.step)
    out[step] = sign * as_double(times[step] - time);
}

}  // namespace

Grid PlacedWindows::prepare(const Windows& windows) {
  static_cast<Windows&>(*this) = windows;
  has_derived_ = has_margins_ = false;
  const Millis behind = dialect.reach(length) + 1;
  // Where each window starts at the end of an earlier one, a single search finds both edges.
  const bool shares_edges = ends.count > 1 && behind > 0 && behind % ends.step == 0 &&
                            behind / ends.step < static_cast<Millis>(ends.count);
  first_end_ = shares_edges ? static_cast<std::size_t>(behind / ends.step) : ends.count;
  edges_.resize(first_end_ + ends.count + kSpareSteps);
  return ends.shifted(-behind).slice(0, first_end_);
}

void PlacedWindows::place(const Windows& windows, std::span<const Millis> times) {
  const Grid starts = prepare(windows);
  count_times_until(times, starts, edges_.data());
  count_times_until(times, ends, edges_.data() + first_end_);
}

void PlacedWindows::place(const Windows& windows, const BrokenLine& times) {
  Grid starts = prepare(windows);
  leads_.resize(edges_.size());
  lags_.resize(edges_.size());
  has_margins_ = true;
  const auto late = static_cast<double>(ends.start - length - starts.start);
  const bool is_one_grid = starts.at(first_end_) == ends.start;
  if (is_one_grid) starts.count += ends.count;
  count_line_until(times, starts, late, {edges_.data(), lags_.data(), leads_.data()});
  if (!is_one_grid)
    count_line_until(times, ends, late, {&edges_[first_end_], &lags_[first_end_], &leads_[first_end_]});
}

void PlacedWindows::place_newest(const Windows& windows, const BrokenLine& times) {
  prepare(windows);
  first_end_ = ends.count + kSpareSteps;
  edges_.resize(2 * first_end_);
  find_newest_on_line(times, ends, static_cast<double>(dialect.reach(length)), edges_.data(),
                      &edges_[first_end_]);
}

PlacedWindows::Margins PlacedWindows::margins(std::span<const Millis> times) const {
  if (!std::exchange(has_margins_, true)) {
    leads_.resize(edges_.size());
    lags_.resize(edges_.size());
    auto* const picked = scratch_column<Millis>(ends.count);
    pick(times, from(), 0, picked);
    measure_from(ends.shifted(-length), picked, 1, leads_.data());
    pick(times, to(), -1, picked);
    measure_from(ends, picked, -1, &lags_[first_end_]);
  }
  return {leads_.data(), &lags_[first_end_]};
}

}  // namespace sketchcar
