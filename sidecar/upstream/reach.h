#pragma once

#include "sidecar/engine/engine.h"

namespace sketchcar {

/// Fails with kUnavailable if the latest poll of upstream met an outage, and a brief attempt now does too. So
/// no request suffers from an outage that has just ended.
Status check_in_reach(const Engine& engine, HttpClient& upstream);

}  // namespace sketchcar
