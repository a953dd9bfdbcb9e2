#pragma once

#include <nlohmann/json_fwd.hpp>

#include "optimizer/global/hub_plan.h"
#include "sidecar/hub/fleet.h"

// What a hub says of itself.

namespace sketchcar {

/// As "text", "json" or "dot".
std::string render_hub_plan(const HubPlan& plan, const HubSettings& settings, std::string_view format);
/// Adds `plan`, `streams`, `queries` and `edges`.
void describe_hub(const HubPlan& plan, const HubSettings& settings, const Fleet& fleet, Millis now,
                  nlohmann::json& status);
/// In Prometheus's text format.
std::string edge_metrics(const Fleet& fleet, Millis now);

}  // namespace sketchcar
