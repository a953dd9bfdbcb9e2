#pragma once

#include "precompute/global/part_plan.h"
#include "precompute/global/site_data.h"
#include "precompute/global/windows/cell.h"

namespace sketchcar {

using WindowCells = std::vector<std::pair<Labels, Cell>>;

/// Sums up the samples of the window of `plan` that ends at `time`, as far as `until`.
Result<WindowCells> build_window(const PartPlan& plan, Millis time, Millis until, SiteData& site);

}  // namespace sketchcar
