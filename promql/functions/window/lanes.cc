#include "promql/functions/window/lanes.h"

#include <cmath>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// Returns the greatest count.
SKETCHCAR_CPU_CLONES int count_samples(std::span<const std::uint32_t> from, const std::uint32_t* to,
                                       double* __restrict counts) {
  int longest = 0;
  for (std::size_t lane = 0; lane < from.size(); ++lane) {
    const auto count = static_cast<int>(std::max(to[lane], from[lane]) - from[lane]);
    counts[lane] = count;
    longest = std::max(longest, count);
  }
  return longest;
}

SKETCHCAR_CPU_CLONES bool copy_counted(std::span<const double> results, const double* counts, double fewest,
                                       double* __restrict out) {
  std::uint64_t odd = 0;
  for (std::size_t lane = 0; lane < results.size(); ++lane) {
    const bool is_counted = counts[lane] >= fewest;
    out[lane] = kept_if(is_counted, results[lane]);
    odd |= static_cast<std::uint64_t>(is_counted) & static_cast<std::uint64_t>(!std::isfinite(results[lane]));
  }
  return odd == 0;
}

}  // namespace

WindowLanes::WindowLanes(SampleSpan samples, const PlacedWindows& windows, std::size_t first)
    : first_step(first),
      size(std::min(kLanes, windows.ends.count - first)),
      longest(count_samples(windows.from().subspan(first, size), &windows.to()[first], counts.data())),
      samples_(samples),
      starts_(windows.from().subspan(first, size)) {}

bool WindowLanes::put(const Lanes<>& results, std::size_t fewest, double* out) const {
  return copy_counted({results.data(), size}, counts.data(), static_cast<double>(fewest), out);
}

}  // namespace sketchcar
