#pragma once

#include <optional>

#include "precompute/global/part_plan.h"
#include "promql/functions/window_function.h"

namespace sketchcar {

/// An aggregation over a range function, of a kind that a hub can answer from windows kept by group.
struct WindowShape {
  const Aggregate* aggregate = nullptr;  ///< The innermost.
  const RangeSelector* range = nullptr;
  const WindowFunction* function = nullptr;
  /// Whether the whole is count(aggregate), which needs only the groups' names. Otherwise it is `aggregate`,
  /// which commutes with the function: a sum of sums or counts, a max of maxima, or a min of minima.
  bool counts_groups = false;

  /// The expression of the stream that serves it.
  ExprPtr stream_expr(Millis length) const;
};

/// The result points into `expr`.
std::optional<WindowShape> window_shape_of(const Expr& expr);

}  // namespace sketchcar
