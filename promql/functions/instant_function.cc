#include "promql/functions/instant_function.h"

#include "promql/functions/instant/families.h"

namespace sketchcar {

const InstantFunction* find_instant_function(std::string_view name) {
  for (const auto family : {maths_functions, clamp_functions, label_functions, calendar_functions,
                            conversion_functions, histogram_functions}) {
    for (const InstantFunction& function : family()) {
      if (function.name == name) return &function;
    }
  }
  return nullptr;
}

}  // namespace sketchcar
