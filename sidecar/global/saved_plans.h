#pragma once

#include <memory>

#include "precompute/global/hub.h"
#include "sidecar/storage/data_folder.h"

// What an edge and a hub keep of the hub's plan across restarts. A file that cannot be read is set aside.

namespace sketchcar {

Status save_followed_plan(const DataFolder& folder, const HubPlan& plan);
std::shared_ptr<const HubPlan> load_followed_plan(const DataFolder& folder);  // Null if there is none.

/// The profiles that a hub's sketches are sized for. With its settings, they give the same plan again.
Status save_sizing(const DataFolder& folder, const HubProfiles& profiles);
HubProfiles load_sizing(const DataFolder& folder);

}  // namespace sketchcar
