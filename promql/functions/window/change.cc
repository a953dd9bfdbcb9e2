// resets and changes: how many neighbouring samples differ in some way.

#include <array>

#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"

namespace sketchcar {
namespace {

bool is_reset(double before, double after) { return after < before; }
bool is_change(double before, double after) {
  return after != before && !(std::isnan(before) && std::isnan(after));
}

template <bool (*kCounts)(double, double)>
void count_pairs(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  auto* const up_to = scratch_column<std::uint32_t>(samples.size());
  std::uint32_t count = up_to[0] = 0;
  for (std::size_t i = 1; i < samples.size(); ++i)
    up_to[i] = count += kCounts(samples.values[i - 1], samples.values[i]) ? 1 : 0;
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t) {
    return static_cast<double>(up_to[extent.to - 1] - up_to[extent.from]);
  });
}

void resets(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  if (!samples.never_falls) return count_pairs<is_reset>(samples, windows, out);
  walk_windows(windows, 1, out, [](Extent, std::size_t) { return 0.0; });
}

template <std::uint64_t WindowSummary::* kCount>
std::optional<double> counted(const WindowSummary& summary, const Windows&, std::size_t) {
  return summary.count == 0 ? absent_value() : static_cast<double>(summary.*kCount);
}

constexpr std::array kFunctions{
    WindowFunction{.name = "resets",
                   .over_placed = resets,
                   .values_read = ValuesRead::kOuterOfRising,
                   .from_summary = counted<&WindowSummary::resets>,
                   .parts = kEndsPart | kCounterPart},
    WindowFunction{.name = "changes",
                   .over_placed = count_pairs<is_change>,
                   .from_summary = counted<&WindowSummary::changes>,
                   .parts = kEndsPart | kCounterPart},
};

}  // namespace

std::span<const WindowFunction> change_functions() { return kFunctions; }

}  // namespace sketchcar
