#include "promql/functions/placed_windows.h"

#include "promql/functions/window/scans.h"

namespace sketchcar {

void PlacedWindows::place(const Windows& windows, std::span<const Millis> times) {
  static_cast<Windows&>(*this) = windows;
  has_derived_ = false;
  const Millis behind = dialect.reach(length) + 1;
  Grid starts = ends.shifted(-behind);
  // Where each window starts at the end of an earlier one, a single search finds both edges.
  const bool shares_edges = ends.count > 1 && behind > 0 && behind % ends.step == 0 &&
                            behind / ends.step < static_cast<Millis>(ends.count);
  first_end_ = shares_edges ? static_cast<std::size_t>(behind / ends.step) : ends.count;
  edges_.resize(first_end_ + ends.count + kSpareCounts);
  starts.count = first_end_;
  count_times_until(times, starts, edges_.data());
  count_times_until(times, ends, edges_.data() + first_end_);
}

}  // namespace sketchcar
