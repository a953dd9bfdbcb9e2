#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

/// Adds the dashboards and rules that a command line names, with the default options. Fails if a file of
/// any source is unreadable or not valid.
Status add_sources(const std::vector<std::string>& paths, Settings& settings);

/// Each file, folder or part of a file that is left out, with the reason, and each guess.
std::vector<std::string> notes_on_sources(const Settings& settings);

}  // namespace sketchcar
