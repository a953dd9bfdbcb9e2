#pragma once

#include "config/settings.h"
#include "precompute/global/part_plan.h"

namespace sketchcar {

/// The error that one node's value may have.
struct ErrorRoom {
  double relative = 0;
  double rank = 0;
  double delta = 0;
};

/// What `expr` can let its operands have. Where it has none, they are exact.
ErrorRoom room_below(const Expr& expr, const ErrorRoom& room);

/// The smallest summary of `expr` that should stay within `room`, if it has any. Each site then sends that
/// or its exact rows, whichever is much smaller.
std::optional<SketchParams> choose_summary(const ExprPtr& expr, const ErrorRoom& room,
                                           std::optional<Family> pinned, std::size_t sites);

/// Heavy keys that are pushed have no second round in which to ask for a key, so a Count-Min stands in for
/// that.
SketchParams with_count_min(SketchParams heavy_keys, double delta);
/// For quantiles of any kind.
std::optional<SketchParams> quantile_sketch(const ErrorRoom& room, std::optional<Family> pinned);

}  // namespace sketchcar
