#pragma once

#include <set>

#include "optimizer/accuracy/accuracy_model.h"
#include "optimizer/accuracy/budget.h"
#include "optimizer/planner.h"
#include "optimizer/unit_costs.h"

namespace sketchcar {

/// In the order in which they run. Answers are right with any of them off.
enum class OptimizerPass {
  kProposeSketches,
  kChooseTables,
  kLiftFilters,
  kShareTables,
  kChoosePanes,
  kFitTables,
};

/// The parts of the optimizer that can be replaced or turned off.
struct OptimizerOptions {
  std::shared_ptr<const AccuracyModel> model = std::make_shared<StandardAccuracyModel>();
  std::shared_ptr<const BudgetAllocator> allocator = std::make_shared<EvenBudgetAllocator>();
  UnitCosts units;
  Prices prices;
  std::set<OptimizerPass> disabled;

  bool runs(OptimizerPass pass) const { return !disabled.contains(pass); }
};

Optimized optimize(const Settings& settings, const Dialect& dialect, Profiles& profiles, const Plan* previous,
                   const OptimizerOptions& options);

}  // namespace sketchcar
