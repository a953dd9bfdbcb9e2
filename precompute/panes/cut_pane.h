#pragma once

#include <optional>

#include "precompute/panes/pane_layout.h"
#include "precompute/sketches/ddsketch.h"
#include "promql/functions/window_function.h"

namespace sketchcar {

/// Which of a pane's samples lie in a window that cuts it, as far as the window's function can tell.
enum class Share { kNone, kLast, kLastTwo, kAll, kUnknown };

/// `inside` is the part of the pane, which spans `span`, that lies in the window.
Share share_of(const WindowSummary& pane, SummaryParts parts, TimeRange span, TimeRange inside,
               const WindowFunction& function);
/// Requires a share that is known.
WindowSummary summary_of(Share share, const WindowSummary& pane, SummaryParts parts);

/// From a counter's first sample to its last, with resets made good.
inline double increase_of(const WindowSummary& summary) {
  return summary.last.value - summary.first.value + summary.lost_to_resets.value();
}

/// A window of which an unknown run of samples at either end lies inside.
struct CutWindow {
  WindowSummary certain;  ///< Without those samples.
  WindowSummary widest;   ///< With all of them.
  bool is_plain = true;   ///< Whether they are all finite and not negative.
};

/// An interval that holds the value whichever samples lie inside, or nothing where none is known.
std::optional<Estimate> bound_cut_window(const WindowFunction& function, const CutWindow& window,
                                         const Windows& windows, std::size_t step);

/// Likewise for a quantile of the values in `certain` and up to `unknown` others.
std::optional<Estimate> bound_cut_quantile(const DDSketch& certain, std::uint64_t unknown, double phi);

}  // namespace sketchcar
