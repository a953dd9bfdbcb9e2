#pragma once

#include <string>

#include "optimizer/profiling/statistics.h"
#include "precompute/plan.h"

namespace sketchcar {

/// The last plan and what it rested on. Planning from both gives that plan again after a restart, and so a
/// place for all that a snapshot holds. The statistics alone would not, since a plan's choices outlast them.
struct SavedPlan {
  Plan plan;
  Statistics statistics;
};

/// Replaces the file whole or not at all. saved_plan.proto has the layout.
Status save_plan(const std::string& path, const Plan& plan, const Statistics& statistics);
/// Safe on any file. Fails as read_records() does.
Result<SavedPlan> load_plan(const std::string& path);

}  // namespace sketchcar
