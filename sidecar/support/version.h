#pragma once

#include <string_view>

namespace sketchcar {

constexpr std::string_view kVersion = "0.1.0";

}  // namespace sketchcar
