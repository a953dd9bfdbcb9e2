// resets and changes: how many neighbouring samples differ in some way.

#include <array>

#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// Sets marks[i] to whether value i differs from the one before in that way.
SKETCHCAR_CPU_CLONES void mark_resets(std::span<const double> values, std::uint32_t* __restrict marks) {
  for (std::size_t i = 1; i < values.size(); ++i) marks[i] = values[i] < values[i - 1] ? 1 : 0;
}
SKETCHCAR_CPU_CLONES void mark_changes(std::span<const double> values, std::uint32_t* __restrict marks) {
  const auto is_number = [&](std::size_t i) { return static_cast<std::uint32_t>(!std::isnan(values[i])); };
  for (std::size_t i = 1; i < values.size(); ++i)
    marks[i] = static_cast<std::uint32_t>(values[i] != values[i - 1]) & (is_number(i) | is_number(i - 1));
}

template <void (*kMark)(std::span<const double>, std::uint32_t*)>
void count_pairs(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  auto* const up_to = scratch_column<std::uint32_t>(samples.size());
  up_to[0] = 0;
  kMark(samples.values, up_to);
  std::uint32_t count = 0;
#pragma GCC unroll 8
  for (std::uint32_t& mark : std::span(up_to, samples.size())) mark = count += mark;
  walk_windows(windows, 1, out, [&](Extent extent, std::size_t) {
    return static_cast<double>(up_to[extent.to - 1] - up_to[extent.from]);
  });
}

void resets(SampleSpan samples, const PlacedWindows& windows, std::span<double> out) {
  if (!samples.never_falls) return count_pairs<mark_resets>(samples, windows, out);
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
                   .over_placed = count_pairs<mark_changes>,
                   .from_summary = counted<&WindowSummary::changes>,
                   .parts = kEndsPart | kCounterPart},
};

}  // namespace

std::span<const WindowFunction> change_functions() { return kFunctions; }

}  // namespace sketchcar
