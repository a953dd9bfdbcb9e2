#pragma once

#include "precompute/state/state.h"

namespace sketchcar {

/// Stores a batch's samples and moves the stream on. Panes and tables are built later, by upkeep.
WriteOutcome ingest(State& state, const WriteBatch& batch);

}  // namespace sketchcar
