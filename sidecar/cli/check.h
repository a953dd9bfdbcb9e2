#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

struct CheckReport {
  std::string text;  ///< For each query, or each panel and rule, where it is written and whether it is local.
  Status verdict;    ///< Fails, naming each file and line, if any query does not parse.
};

/// Plans the queries for the version that the settings name. Uses no network.
CheckReport check_queries(const Settings& settings);

/// Prints the report on `paths`: at most one file of settings, and any dashboards and rules.
Status check(const std::vector<std::string>& paths);

}  // namespace sketchcar
