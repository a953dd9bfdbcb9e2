#pragma once

#include <string>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

struct CheckReport {
  std::string text;  ///< For each query, where it is written and whether it is local.
  Status verdict;    ///< Fails, naming each file and line, if any query does not parse.
};

/// Plans the queries for the version that the settings name. Uses no network.
CheckReport check_queries(const Settings& settings);

/// Prints the report on the file at `path`.
Status check(const std::string& path);

}  // namespace sketchcar
