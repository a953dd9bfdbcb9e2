#pragma once

#include <memory>
#include <string>
#include <vector>

#include "optimizer/planner.h"
#include "optimizer/profiling/profiler.h"

namespace sketchcar {

/// A plan with all that it was made from. Replaced whole, never changed.
struct RunningPlan {
  std::shared_ptr<const Settings> workload;
  Dialect dialect;
  Profiler profiler;
  Optimized optimized;

  const Plan& plan() const { return optimized.plan; }
  std::size_t predicted_bytes() const;
};

/// Plans from what is known already, and so never waits.
std::shared_ptr<const RunningPlan> plan_at_once(std::shared_ptr<const Settings> workload,
                                                const Dialect& dialect, Statistics known,
                                                const Plan* previous);

/// Those that the queries name, each once.
std::vector<std::string> metrics_named(const Settings& workload, const Dialect& dialect);

}  // namespace sketchcar
