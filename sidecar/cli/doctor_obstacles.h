#pragma once

#include <string>
#include <vector>

#include "sidecar/cli/doctor_survey.h"

namespace sketchcar {

/// Something that would keep Sketchcar from helping, and what to do about it.
struct Obstacle {
  std::string cause;
  std::string remedy;
  bool is_fatal = false;  ///< No query would be answered locally.
};

/// Those that lie in upstream, or in how `settings` reach it. They quote no credentials.
std::vector<Obstacle> find_obstacles(const Survey& survey, const Settings& settings, Millis now);

}  // namespace sketchcar
