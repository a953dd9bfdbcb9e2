#include "precompute/leaves.h"

#include <numeric>

namespace sketchcar {
namespace {

/// `place` describes the times at which a node is evaluated, in the terms of a leaf with no window.
Leaf shifted(Leaf place, const TimeShift& shift) {
  place.nearest += shift.offset;
  place.farthest += shift.offset;
  place.grain = std::gcd(place.grain, shift.offset);
  place.is_anchored |= shift.anchor != TimeShift::Anchor::kNone;
  if (shift.anchor == TimeShift::Anchor::kTime) place.anchor_time = shift.anchor_time;
  return place;
}

Leaf leaf_at(Leaf place, const Selector& selector, const WindowFunction* function, Millis length) {
  place.selector = &selector;
  place.function = function;
  place.length = length;
  place.farthest += length;
  place.grain = std::gcd(place.grain, length);
  return place;
}

void collect(const Expr& expr, std::string_view caller, Leaf place, const Dialect& dialect,
             std::vector<Leaf>& leaves) {
  if (const auto* vector = expr.as<VectorSelector>()) {
    const WindowFunction& function = caller == "timestamp" ? instant_timestamp() : instant_value();
    leaves.push_back(leaf_at(shifted(place, vector->shift), vector->selector, &function, dialect.lookback));
    return;
  }
  if (const auto* range = expr.as<RangeSelector>()) {
    const auto* function = find_window_function(caller == "absent_over_time" ? "present_over_time" : caller);
    leaves.push_back(leaf_at(shifted(place, range->shift), range->selector, function, range->range));
    return;
  }
  if (const auto* subquery = expr.as<Subquery>()) {
    place = shifted(place, subquery->shift);
    place.farthest += subquery->range;
    place.grain = step_of(*subquery, dialect);
  }
  const auto* call = expr.as<Call>();
  for (const ExprPtr& child : children(expr)) {
    collect(*child, call != nullptr ? std::string_view(call->function) : "", place, dialect, leaves);
  }
}

}  // namespace

std::vector<Leaf> leaves_of(const Expr& expr, Millis step, const Dialect& dialect) {
  std::vector<Leaf> leaves;
  collect(expr, "", {.grain = step}, dialect, leaves);
  return leaves;
}

}  // namespace sketchcar
