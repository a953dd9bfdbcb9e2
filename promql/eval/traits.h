#pragma once

#include "promql/parser/ast.h"

namespace sketchcar {

// What the shape of an expression says about its value.

/// Whether it is the same at every step, as literals and selectors with `@` are.
bool is_step_invariant(const Expr& expr, const Dialect& dialect);

/// Whether its operands' order of rows shows in its own.
bool passes_order_on(const Expr& expr);
/// Whether its rows stand in an order that a sort or ranking further down gave them.
bool inherits_order(const Expr& expr);

/// Whether it is a function of the count and the sum of each native histogram.
bool reads_only_totals(const Expr& expr);

/// Whether every series that it selects goes through an aggregation, so that it is cheap to fetch.
bool is_aggregated(const Expr& expr);

/// `expr` with the ends of `span` in place of `@ start()` and `@ end()`, so that it means the same on any
/// grid. Null where it has neither.
ExprPtr fix_anchors(const Expr& expr, TimeRange span);

}  // namespace sketchcar
