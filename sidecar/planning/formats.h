#pragma once

#include <array>
#include <string>
#include <string_view>

#include "optimizer/planner.h"

namespace sketchcar {

/// One way to print a plan.
struct PlanFormat {
  std::string_view name;
  std::string_view content_type;
  std::string (*render)(const Explanation&);
};

/// Fails with kBadData, naming the formats that there are.
inline Result<PlanFormat> plan_format(std::string_view name) {
  constexpr std::array<PlanFormat, 3> kFormats = {{{"text", "text/plain; charset=utf-8", render_text},
                                                   {"json", "application/json", render_json},
                                                   {"dot", "text/vnd.graphviz; charset=utf-8", render_dot}}};
  for (const PlanFormat& format : kFormats) {
    if (format.name == name) return format;
  }
  return make_error(ErrorCode::kBadData, "the format is text, json or dot, not \"{}\"", name);
}

}  // namespace sketchcar
