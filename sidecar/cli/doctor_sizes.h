#pragma once

#include <string>
#include <vector>

#include "sidecar/cli/doctor_obstacles.h"

namespace sketchcar {

/// Lines that say what a server would hold, and what that takes of the limits in `settings`. Each limit that
/// is too low is added to `obstacles`.
std::string describe_sizes(const Survey& survey, const Settings& settings, std::vector<Obstacle>& obstacles);

}  // namespace sketchcar
