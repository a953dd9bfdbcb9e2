#pragma once

#include <vector>

#include "promql/functions/window_function.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// One selector of an expression, and how it is read when the expression is evaluated on a grid.
struct Leaf {
  const Selector* selector = nullptr;        ///< Points into the expression.
  const WindowFunction* function = nullptr;  ///< Null for a range selector that no known function reads.
  Millis length = 0;                         ///< Of its window.
  Millis nearest = 0;                        ///< It reads samples from this long before the evaluation time,
  Millis farthest = 0;                       ///< back to this long before.
  Millis grain = 0;                          ///< Both edges of each window are multiples of this.
  bool is_anchored = false;           ///< It lies under an `@`, so the three above say nothing certain.
  std::optional<Millis> anchor_time;  ///< Of the nearest `@`, if that is a time.

  bool is_quantile() const { return function != nullptr && function->name == "quantile_over_time"; }
};

/// The leaves of `expr` when it is evaluated at multiples of `step`.
std::vector<Leaf> leaves_of(const Expr& expr, Millis step, const Dialect& dialect);

/// The step that `subquery` really has.
inline Millis step_of(const Subquery& subquery, const Dialect& dialect) {
  return subquery.step > 0 ? subquery.step : dialect.default_subquery_step;
}

}  // namespace sketchcar
