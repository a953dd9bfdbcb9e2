#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

/// Fails with kInvalidConfig on TLS files that cannot be used, and on settings that would show to anyone what
/// upstream guards.
Status review_security(const Settings& settings);

/// What the settings leave open to other machines, one warning each.
std::vector<std::string> security_warnings(const Settings& settings);

}  // namespace sketchcar
