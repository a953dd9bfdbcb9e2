#pragma once

#include <string>
#include <string_view>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

// These fail with kInvalidConfig. Messages name the file, the line, the key and the fix.
// A query's PromQL is not parsed here: planning does that, once the upstream's version is known.

Result<Settings> load_settings(const std::string& path);
Result<Settings> parse_settings(std::string_view yaml, std::string_view file_name);

/// For the flags that override a file.
Result<ListenAddress> parse_listen_address(std::string_view text);
Result<std::string> parse_upstream_url(std::string_view text);

}  // namespace sketchcar
