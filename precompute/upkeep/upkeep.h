#pragma once

#include "precompute/state/state.h"

namespace sketchcar {

/// One pass over every metric and table, if anything has changed. Returns whether more is due at once.
bool run_upkeep(State& state);

}  // namespace sketchcar
