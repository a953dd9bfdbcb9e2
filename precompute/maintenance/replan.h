#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Replaces the plan in force, keeping the panes and tables that `plan` still wants.
void replan(Catalog& catalog, const Plan& plan, const Dialect& dialect);

/// Whether panes of `metric` that no plan wants should stay all the same, as they are all that is left of
/// some times. Requires Catalog::mutex.
bool are_panes_irreplaceable(const Catalog& catalog, const Metric& metric);

}  // namespace sketchcar
