#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

/// All that a server refuses about settings that have loaded and taken its flags. Fails with kInvalidConfig
/// on URLs and TLS files that cannot be used, on settings that contradict each other, and on those that would
/// show to anyone what upstream guards.
Status review_settings(const Settings& settings);

/// What the settings leave open to other machines, one warning each.
std::vector<std::string> security_warnings(const Settings& settings);

}  // namespace sketchcar
