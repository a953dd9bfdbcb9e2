#pragma once

#include <optional>
#include <string>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

struct ServeFlags {
  std::optional<std::string> config;
  std::optional<std::string> upstream;
  std::optional<std::string> listen;
};

/// The file's settings, or the defaults, with the other flags on top.
Result<Settings> settings_for(const ServeFlags& flags);
// Its two halves.
Result<std::string> settings_text(const ServeFlags& flags);
Result<Settings> settings_from(std::string_view text, const ServeFlags& flags);

/// Serves until SIGTERM or SIGINT, and reloads on SIGHUP. Call it before any other thread starts,
/// so that none takes the signal.
Status serve(const ServeFlags& flags);

/// The usual soft limit of 1,024 descriptors is fewer than the connections or the blocks that may be open.
void raise_descriptor_limit();

}  // namespace sketchcar
