#pragma once

#include <string>
#include <string_view>

#include "config/workload/variables.h"

namespace sketchcar {

/// What Grafana writes for `${name:format}`. With no format, that is what its Prometheus data source writes
/// into a string; one that it does not know means "glob". Requires a selected value.
std::string format_variable(std::string_view name, const Variable& variable, std::string_view format);

}  // namespace sketchcar
