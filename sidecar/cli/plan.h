#pragma once

#include <optional>
#include <string>
#include <vector>

#include "promql/model/result.h"

namespace sketchcar {

struct PlanFlags {
  std::optional<std::string> config;
  std::vector<std::string> paths;  ///< Of dashboards and rules.
  std::optional<std::string> upstream;
  std::string format = "text";
  bool is_verbose = false;  ///< The text shows each query's plan even where there are panels to report on.
};

/// Prints the plan that a new server would make, and its warnings on standard error. It touches no data
/// folder and binds no port, so it can run beside a server.
Status print_plan(const PlanFlags& flags);

}  // namespace sketchcar
