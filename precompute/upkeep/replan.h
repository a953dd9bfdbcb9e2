#pragma once

#include "precompute/state/state.h"

namespace sketchcar {

/// Replaces the catalog, keeping the metrics, panes and tables that `plan` still wants.
void replan(State& state, const Plan& plan, const Dialect& dialect);

/// Equal for table plans whose cells mean the same.
std::string table_identity(const TablePlan& plan);

}  // namespace sketchcar
