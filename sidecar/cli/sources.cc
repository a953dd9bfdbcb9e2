#include "sidecar/cli/sources.h"

#include "config/workload/inventory.h"
#include "config/workload/source.h"

namespace sketchcar {

Status add_sources(const std::vector<std::string>& paths, Settings& settings) {
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(read_source({.path = path, .options = settings.defaults}, settings));
  }
  if (paths.empty() || !settings.inventory->items.empty()) return {};
  std::string message = "found no panel or rule";
  for (const std::string& note : settings.inventory->notes) message += "\n" + note;
  return Error{ErrorCode::kInvalidConfig, message};
}

std::vector<std::string> notes_on_sources(const Settings& settings) {
  return settings.inventory ? settings.inventory->notes : std::vector<std::string>();
}

}  // namespace sketchcar
