#pragma once

#include "config/settings.h"
#include "precompute/plan.h"

namespace sketchcar {

/// Decides what to keep for the configured queries. One that does not parse, or that cannot be answered
/// locally, costs nothing and says why in PlannedQuery::why_forwarded.
Plan make_plan(const Settings& settings, const Dialect& dialect);

}  // namespace sketchcar
