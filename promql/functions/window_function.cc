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

void WindowFunction::list_values_read(const PlacedWindows& windows, std::vector<std::uint32_t>& out) const {
  const auto back_from = [](std::uint32_t end, std::uint32_t back) { return end - std::min(end, back); };
  out.resize((values_read == ValuesRead::kLast ? 1 : 2) * windows.ends.count);
  std::uint32_t* next = out.data();
  if (values_read == ValuesRead::kLast) {
    for (const std::uint32_t end : windows.to()) *next++ = back_from(end, 1);
    return;
  }
  const std::span<const std::uint32_t> from = windows.from();
  std::size_t firsts = 0;
  const auto first_of = [&](std::size_t step) {
    return values_read == ValuesRead::kLastTwo ? back_from(windows.to()[step], 2) : from[step];
  };
  for (const std::uint32_t end : windows.to()) {
    const std::uint32_t last = back_from(end, 1);
    for (; firsts < from.size() && first_of(firsts) < last; ++firsts) *next++ = first_of(firsts);
    // A window often starts with the sample that ends an earlier one.
    if (firsts < from.size() && first_of(firsts) == last) ++firsts;
    *next++ = last;
  }
  out.resize(static_cast<std::size_t>(next - out.data()));
}

const WindowFunction* find_window_function(std::string_view name) {
  for (const auto family :
       {rate_functions, change_functions, presence_functions, sum_functions, extreme_functions,
        variance_functions, quantile_functions, regression_functions, experimental_functions}) {
    for (const WindowFunction& function : family()) {
      if (function.name == name) return &function;
    }
  }
  return nullptr;
}

}  // namespace sketchcar
