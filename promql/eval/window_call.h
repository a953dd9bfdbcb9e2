#pragma once

#include <optional>

#include "promql/functions/window_function.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// A node that is a function of each series' samples in a window: an instant selector, timestamp() of one, or
/// a function of a range selector or subquery. It points into the node.
struct WindowCall {
  const WindowFunction* function = nullptr;
  const Selector* selector = nullptr;  ///< Either this or `subquery` is set.
  const Subquery* subquery = nullptr;
  const Expr* parameter = nullptr;  ///< The scalar argument, if there is one.
  const Expr* second_parameter = nullptr;
  Millis length = 0;
  TimeShift shift;
  bool is_absence = false;  ///< absent_over_time, for which `function` is present_over_time.

  /// Nothing where `expr` is no such node, or its function is not evaluated locally.
  static std::optional<WindowCall> of(const Expr& expr, const Dialect& dialect);

  bool is_anchored() const { return shift.anchor != TimeShift::Anchor::kNone; }
  /// Whether two series might differ only in a name that the function drops.
  bool may_collide() const;

  /// The windows for `grid`; with an anchor, which must be a fixed time, only that for its first step.
  Windows windows(const Grid& grid, std::span<const double> parameter_values, const Dialect& dialect) const;
  /// The times at which a subquery's inner expression is needed.
  Grid inner_grid(const Windows& windows) const;
};

}  // namespace sketchcar
