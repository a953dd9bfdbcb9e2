#include "precompute/global/windows/gate.h"

#include <cmath>

#include "precompute/panes/cut_pane.h"

namespace sketchcar {
namespace {

/// NaN and the infinities are near only themselves.
bool is_near(double copy, double now, double epsilon) {
  if (std::bit_cast<std::uint64_t>(copy) == std::bit_cast<std::uint64_t>(now)) return true;
  return std::isfinite(copy) && std::isfinite(now) && std::abs(now - copy) < epsilon * std::abs(now);
}

bool has_grown_little(double copy, double now, double epsilon) {
  return !(now < copy) && is_near(copy, now, epsilon);
}

bool is_pane_near(const Pane& copy_pane, const Pane& now_pane, const PartPlan& stream, double epsilon) {
  const WindowSummary& copy = copy_pane.summary;
  const WindowSummary& now = now_pane.summary;
  if (copy.count == 0) return now.count == 0;  // Whether a series has a value must be certain.
  const bool is_count_near = now.count - copy.count <= most_unsent(copy.count, epsilon);
  if (stream.sketch.family == Family::kDDSketch && !is_count_near) return false;
  if ((stream.parts & kSumPart) != 0) {
    const auto is_sum_near = now_pane.is_plain ? has_grown_little : is_near;
    if (!is_count_near || !is_sum_near(copy.sum.value(), now.sum.value(), epsilon)) return false;
  }
  if ((stream.parts & kExtremesPart) != 0 &&
      !(has_grown_little(-copy.min, -now.min, epsilon) && has_grown_little(copy.max, now.max, epsilon))) {
    return false;
  }
  // Below two samples a counter has no rate, and whether it has one must be certain.
  return (stream.parts & kCounterPart) == 0 ||
         (copy.count >= 2 && copy.resets == now.resets && (is_count_near || increase_of(now) == 0) &&
          has_grown_little(increase_of(copy), increase_of(now), epsilon));
}

}  // namespace

std::uint64_t most_unsent(std::uint64_t count, double epsilon) {
  // The largest whole u with u < epsilon * (count + u).
  return static_cast<std::uint64_t>(
      std::max(0.0, std::ceil(static_cast<double>(count) * epsilon / (1 - epsilon)) - 1));
}

bool is_gated(const Pane& pane, const PartPlan& stream) {
  return pane.is_plain || (stream.parts & kCounterPart) == 0;
}

bool must_send(const Cell& copy, const Cell& now, const PartPlan& stream, double epsilon) {
  if (copy == now) return false;
  const auto differs = [&](Cell::Word word) { return copy.words[word] != now.words[word]; };
  const Pane pane = now.pane();
  if (epsilon == 0 || !is_gated(pane, stream) || differs(Cell::kFlags) || differs(Cell::kFirstTime) ||
      differs(Cell::kFirstValue) || now.words[Cell::kCount] < copy.words[Cell::kCount]) {
    return true;
  }
  return !is_pane_near(copy.pane(), pane, stream, epsilon);
}

}  // namespace sketchcar
