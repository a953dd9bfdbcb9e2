#include "promql/functions/window_function.h"

#include "promql/functions/window/families.h"

namespace sketchcar {

void WindowFunction::over_samples(SampleSpan samples, const Windows& windows, std::span<double> out) const {
  if (samples.empty()) {
    std::ranges::fill(out.first(windows.ends.count), absent_value());
    return;
  }
  thread_local PlacedWindows placed;
  placed.place(windows, samples.times);
  over_placed(samples, placed, out);
}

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
