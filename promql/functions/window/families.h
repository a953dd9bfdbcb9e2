#pragma once

#include <span>

#include "promql/functions/window_function.h"

namespace sketchcar {

// Each is defined in the file of its name.
std::span<const WindowFunction> rate_functions();
std::span<const WindowFunction> change_functions();
std::span<const WindowFunction> presence_functions();
std::span<const WindowFunction> sum_functions();
std::span<const WindowFunction> extreme_functions();
std::span<const WindowFunction> variance_functions();
std::span<const WindowFunction> quantile_functions();
std::span<const WindowFunction> regression_functions();
std::span<const WindowFunction> experimental_functions();

}  // namespace sketchcar
