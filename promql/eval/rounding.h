#pragma once

#include "promql/eval/map_sink.h"
#include "promql/parser/ast.h"

namespace sketchcar {

// A rough function's values differ from Prometheus's in their last digits. Most nodes pass that on unseen,
// but on a straight line `deriv(x[1h]) >= 0.2` turns on those digits. The function must then keep
// Prometheus's order of operations, which costs a window's length at every step. So that is done only where
// it would show.

/// Whether a node's result may jump at some values of its operands.
bool has_thresholds(const Expr& expr);
/// Whether it asks if any two of its operand's values are equal.
bool counts_equal_values(const Expr& expr);
/// Whether its values keep nothing of the last digits of its operands'.
bool drops_last_digits(const Expr& expr);

/// Does the operation of a node that has thresholds, but fails with kInexact where the rounding of operand
/// `rough` or of a later one might show.
Operation minding_thresholds(const Expr& expr, std::size_t rough,
                             const std::function<Operation(const Expr&)>& operation_of);

}  // namespace sketchcar
