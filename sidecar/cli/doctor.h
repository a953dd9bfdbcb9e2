#pragma once

#include <optional>
#include <string>

#include "promql/model/result.h"

namespace sketchcar {

struct DoctorFlags {
  std::optional<std::string> config;
  std::optional<std::string> upstream;
};

/// Prints what a server beside upstream would hold and take, and what would keep it from helping. Fails if
/// upstream cannot be asked, or if something would keep a server from helping at all. It writes no file and
/// binds no port.
Status run_doctor(const DoctorFlags& flags);

}  // namespace sketchcar
