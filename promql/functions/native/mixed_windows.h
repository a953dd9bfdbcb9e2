#pragma once

#include "promql/functions/native/mixed_series.h"
#include "promql/functions/native/workspace.h"
#include "promql/functions/window_function.h"

namespace sketchcar {

/// Whether the function's value over histograms is a histogram.
bool gives_histograms(const WindowFunction& function);
/// Whether it asks only at which times there are samples.
bool ignores_values(const WindowFunction& function);
bool minds_resets(const WindowFunction& function);
bool compares_samples(const WindowFunction& function);

class GroupSums;

/// What becomes of the histograms that a window function gives.
struct HistogramUse {
  bool needs_buckets = true;
  bool outlasts_row = true;
  /// Optional. Rates may go straight into it, and are then absent from their row.
  GroupSums* sums = nullptr;
};

MixedSeries::Needs needs_of(const WindowFunction& function, const HistogramUse& use,
                            const HistogramWorkspace& workspace);

/// As WindowFunction::over_samples(), for the steps of a row from `first_step` on. The histograms in `out`
/// are new in the workspace's pool.
void over_mixed(const WindowFunction& function, const MixedSeries& series, const Labels& labels,
                const Windows& windows, std::size_t first_step, const HistogramUse& use,
                HistogramWorkspace& workspace, std::span<double> out);

}  // namespace sketchcar
