#pragma once

#include <span>

#include "promql/functions/instant_function.h"

namespace sketchcar {

// Each is defined in the file of its name.
std::span<const InstantFunction> maths_functions();
std::span<const InstantFunction> clamp_functions();
std::span<const InstantFunction> label_functions();
std::span<const InstantFunction> calendar_functions();
std::span<const InstantFunction> conversion_functions();
std::span<const InstantFunction> histogram_functions();

constexpr InstantFunction mapping(std::string_view name, Result<Matrix> (*apply)(const Invocation&),
                                  Tolerance tolerance) {
  return {.name = name, .apply = apply, .tolerance = tolerance, .maps_values = true};
}

}  // namespace sketchcar
