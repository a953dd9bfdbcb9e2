#pragma once

#include "config/settings.h"
#include "precompute/global/released/messages.h"

namespace sketchcar {

/// What to ask of an edge of the first release, for the planned queries of all shards.
ReleasedPlan plan_released_edges(const Settings& settings, const Dialect& dialect);

/// A released frame names its streams only by their hashes. These are all that the first release might have
/// planned for the queries of `settings`, and those of plan_released_edges().
ReleasedStreams possible_released_streams(const Settings& settings, const Dialect& dialect);

}  // namespace sketchcar
