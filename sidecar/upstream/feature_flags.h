#pragma once

#include <string>
#include <string_view>

namespace sketchcar {

/// Those of a comma-separated `--enable-feature` that are not known to be safe for local answers, in the same
/// form. Empty if all are.
std::string unsafe_features(std::string_view enabled);
bool has_experimental_functions(std::string_view enabled);

}  // namespace sketchcar
