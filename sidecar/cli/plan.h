#pragma once

#include <optional>
#include <string>

#include "promql/model/result.h"

namespace sketchcar {

struct PlanFlags {
  std::string config;
  std::optional<std::string> upstream;
  std::string format = "text";
};

/// Prints the plan that a new server would make, and its warnings on standard error. It touches no data
/// folder and binds no port, so it can run beside a server.
Status print_plan(const PlanFlags& flags);

}  // namespace sketchcar
