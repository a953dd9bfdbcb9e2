#pragma once

#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Whether `expr` is a sort, topk or bottomk, whose rows an instant query returns in an order of its own.
bool sets_order(const Expr& expr);

/// Puts `matrix`, the value of such an `expr` at one step, in that order.
/// Fails with kInexact unless the intervals decide it.
Result<Matrix> order_rows(const Expr& expr, const Matrix& matrix);

/// Drops the rows that are absent throughout, and with `by_labels` sorts the others as a range query does.
Matrix arrange_for_response(Matrix matrix, bool by_labels);

}  // namespace sketchcar
