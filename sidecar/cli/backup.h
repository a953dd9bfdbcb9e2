#pragma once

#include <optional>
#include <string>

#include "promql/model/result.h"

namespace sketchcar {

/// Copies the data folder of the settings in `config` to `destination`, which must be new or empty. A server
/// may be running on it: the copy holds all that the server had saved or logged when this began.
Status back_up(const std::optional<std::string>& config, const std::string& destination);

}  // namespace sketchcar
