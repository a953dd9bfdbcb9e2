#include "sidecar/cli/sources.h"

#include <fmt/ranges.h>

#include "config/workload/inventory.h"
#include "config/workload/source.h"

namespace sketchcar {

Status add_sources(const std::vector<std::string>& paths, Settings& settings) {
  for (const std::string& path : paths) read_source({.path = path, .options = settings.defaults}, settings);
  if (settings.inventory && !settings.inventory->faults.empty())
    return make_error(ErrorCode::kInvalidConfig, "{}", fmt::join(settings.inventory->faults, "\n"));
  return {};
}

std::vector<std::string> notes_on_sources(const Settings& settings) {
  return settings.inventory ? settings.inventory->notes : std::vector<std::string>();
}

}  // namespace sketchcar
