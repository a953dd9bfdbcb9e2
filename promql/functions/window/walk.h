#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "promql/functions/window/lanes.h"
#include "promql/functions/window_function.h"
#include "promql/model/seconds.h"

namespace sketchcar {

/// The samples of one window, as indices from `from` up to but not including `to`.
struct Extent {
  std::size_t from = 0;
  std::size_t to = 0;

  std::size_t size() const { return to - from; }
  SampleSpan of(SampleSpan samples) const { return samples.slice(from, size()); }
};

/// Sets out[step] to value_of(extent, step) for each window with at least `fewest` samples, in order.
template <typename ValueOf>
void walk_windows(const PlacedWindows& windows, std::size_t fewest, std::span<double> out, ValueOf value_of) {
  const std::uint32_t* const from = windows.from().data();
  const std::uint32_t* const to = windows.to().data();
  const std::size_t steps = windows.ends.count;
  for (std::size_t step = 0; step < steps; ++step) {
    const Extent extent{from[step], to[step]};
    out[step] = extent.to >= extent.from + fewest ? value_of(extent, step) : absent_value();
  }
}

/// Room for `count` items, which lasts until this thread's next call for that type.
template <typename Item>
Item* scratch_column(std::size_t count) {
  thread_local std::vector<Item> column;
  if (column.size() < count) column.resize(count);
  return column.data();
}

/// Whether carrying state from window to window beats starting each afresh.
inline bool overlap_heavily(const Windows& windows) {
  constexpr Millis kOverlap = 4;
  return windows.ends.count >= kOverlap && windows.length / kOverlap >= windows.ends.step;
}

/// Short windows have a quick way of their own, in lanes.
inline bool are_short(const PlacedWindows& windows) {
  constexpr std::size_t kShortWindow = 16;
  return std::ranges::equal(windows.from(), windows.to(),
                            [](std::uint32_t from, std::uint32_t to) { return to <= from + kShortWindow; });
}

inline bool may_be_rough(const PlacedWindows& windows) {
  constexpr std::size_t kFewSteps = 4;
  return !windows.keeps_order && windows.ends.count >= kFewSteps && !are_short(windows);
}

inline bool is_worth_sliding(const PlacedWindows& windows) {
  return overlap_heavily(windows) && !are_short(windows);
}

/// Folds a sliding window in constant amortised time by the two-stack method. It never subtracts, so a value
/// that has left the window, however large or NaN, leaves no trace.
///
/// A Fold starts empty and has add(sample, anchor) and merge(other), in any order. The anchor is one of the
/// window's own samples, from which a fold may measure to keep its sums small.
template <typename Fold>
class SlidingFold {
 public:
  explicit SlidingFold(SampleSpan samples) : samples_(samples), suffixes_(scratch()) {}

  /// Requires a window that is not empty and has moved only forward.
  Fold over(Extent extent) {
    if (extent.from >= pivot_) restart(extent);
    Fold newer = newer_;
    for (std::size_t i = reached_; i < extent.to; ++i) newer.add(samples_[i], anchor_);
    newer_ = newer;
    reached_ = extent.to;
    newer.merge(suffixes_[pivot_ - 1 - extent.from]);
    return newer;
  }
  Sample anchor() const { return anchor_; }

 private:
  static std::vector<Fold>& scratch() {
    thread_local std::vector<Fold> suffixes;
    return suffixes;
  }

  void restart(Extent extent) {
    pivot_ = reached_ = extent.to;
    anchor_ = samples_[pivot_ - 1];
    newer_ = {};
    if (suffixes_.size() < extent.size()) suffixes_.resize(extent.size());
    Fold suffix;
    for (std::size_t back = 0; back < extent.size(); ++back) {
      suffix.add(samples_[pivot_ - 1 - back], anchor_);
      suffixes_[back] = suffix;
    }
  }

  SampleSpan samples_;
  std::vector<Fold>& suffixes_;  // Entry k folds the k + 1 samples before the pivot.
  Fold newer_;                   // From the pivot up to reached_.
  Sample anchor_;
  std::size_t pivot_ = 0;
  std::size_t reached_ = 0;
};

/// Evaluates each window by itself. in_order(samples, step) is the reference, with Prometheus's order of
/// operations. in_lanes(lanes) gives the same for a run of windows, wherever it gives a finite number.
template <typename InOrder, typename InLanes>
void fold_each_window(SampleSpan samples, const PlacedWindows& windows, std::size_t fewest,
                      std::span<double> out, InOrder in_order, InLanes in_lanes) {
  if (windows.ends.count < kLanes / 4) {
    return walk_windows(windows, fewest, out,
                        [&](Extent extent, std::size_t step) { return in_order(extent.of(samples), step); });
  }
  for (std::size_t first = 0; first < windows.ends.count; first += kLanes) {
    WindowLanes lanes(samples, windows, first);
    const Lanes<> values = in_lanes(lanes);
    if (lanes.put(values, fewest, &out[first])) continue;
    for (std::size_t step = first; step < first + lanes.size; ++step) {
      const Extent extent{windows.from()[step], windows.to()[step]};
      if (extent.to >= extent.from + fewest && !std::isfinite(out[step]))
        out[step] = in_order(extent.of(samples), step);
    }
  }
}

/// Likewise, but if it `slides`, from_fold(fold, anchor, count, step) serves instead. That gives nothing
/// where its rounding might stray from the reference.
template <typename Fold, typename InOrder, typename InLanes, typename FromFold>
void fold_windows(SampleSpan samples, const PlacedWindows& windows, bool slides, std::span<double> out,
                  InOrder in_order, InLanes in_lanes, FromFold from_fold) {
  if (!slides) return fold_each_window(samples, windows, 1, out, in_order, in_lanes);
  SlidingFold<Fold> sliding(samples);
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t step) {
    const Fold fold = sliding.over(extent);
    const std::optional<double> value =
        from_fold(fold, sliding.anchor(), static_cast<double>(extent.size()), step);
    return value ? *value : in_order(extent.of(samples), step);
  });
}

}  // namespace sketchcar
