#pragma once

#include <string>

#include "config/settings.h"

namespace sketchcar {

/// Gives `running`, and so all who have copies of it, the retention, the limits and the secrets of `fresh`.
void take_live_settings(const Settings& running, const Settings& fresh);

/// The sections that still differ then in more than a server takes by a reload, with commas between them.
std::string changes_needing_restart(const Settings& running, const Settings& fresh);

}  // namespace sketchcar
