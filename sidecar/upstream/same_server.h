#pragma once

#include "sidecar/engine/engine.h"

namespace sketchcar {

/// Compares a few stretches of what is held with upstream's samples, and has everything fetched again if they
/// differ: then another server answers under the same URL, or this one has lost its data. Fails if it cannot
/// ask.
Status check_same_server(Engine& engine, HttpClient& upstream, const EngineSetup& setup);

}  // namespace sketchcar
