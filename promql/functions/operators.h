#pragma once

#include "promql/model/allowance.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Whether this operator's operands may have intervals.
bool takes_intervals(BinaryOp op);

/// Fails with kExecution where Prometheus's matching does, and with kInexact where intervals leave a
/// comparison or the sign of a divisor open. Rows keep the order of the left side, or of the "many" side.
/// `allowance` is for the rows that a join has beyond those of that side.
Result<Matrix> apply_binary(const Binary& binary, Matrix left, Matrix right, const Dialect& dialect,
                            Allowance& allowance);

Result<Matrix> negate(Matrix matrix, const Dialect& dialect);

}  // namespace sketchcar
