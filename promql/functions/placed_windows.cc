#include "promql/functions/placed_windows.h"

#include <algorithm>
#include <cmath>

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

}  // namespace

void PlacedWindows::place(const Windows& windows, std::span<const Millis> times) {
  static_cast<Windows&>(*this) = windows;
  has_derived_ = false;
  const Millis behind = dialect.reach(length) + 1;
  Grid starts = ends.shifted(-behind);
  // Where each window starts at the end of an earlier one, a single search finds both edges.
  const bool shares_edges = ends.count > 1 && behind > 0 && behind % ends.step == 0 &&
                            behind / ends.step < static_cast<Millis>(ends.count);
  first_end_ = shares_edges ? static_cast<std::size_t>(behind / ends.step) : ends.count;
  edges_.resize(first_end_ + ends.count);
  starts.count = first_end_;
  count_times_until(times, starts, edges_.data());
  count_times_until(times, ends, edges_.data() + first_end_);
}

}  // namespace sketchcar
