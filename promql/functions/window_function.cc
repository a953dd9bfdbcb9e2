#include "promql/functions/window_function.h"

#include "promql/functions/window/families.h"

namespace sketchcar {

const WindowFunction* find_window_function(std::string_view name) {
  for (const auto family :
       {rate_functions, change_functions, presence_functions, sum_functions, extreme_functions,
        variance_functions, quantile_functions, regression_functions}) {
    for (const WindowFunction& function : family()) {
      if (function.name == name) return &function;
    }
  }
  return nullptr;
}

}  // namespace sketchcar
