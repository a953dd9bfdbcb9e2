#pragma once

#include <array>
#include <string_view>

namespace sketchcar {

/// The kinds of summary from which an answer can come. The last two are only sent to a hub.
enum class Family { kExact, kDDSketch, kKll, kCountMin, kCountSketch, kHll, kTheta, kHydra };

constexpr std::array<std::string_view, 8> kFamilyNames = {"exact",        "ddsketch", "kll",   "cms",
                                                          "count_sketch", "hll",      "theta", "hydra"};
constexpr std::string_view name_of(Family family) { return kFamilyNames[static_cast<std::size_t>(family)]; }

}  // namespace sketchcar
