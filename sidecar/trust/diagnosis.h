#pragma once

#include <functional>

#include "promql/model/dialect.h"
#include "promql/model/result.h"
#include "promql/parser/ast.h"
#include "sidecar/trust/comparison.h"

namespace sketchcar {

/// The two sides of an audit, each giving the exact value of any scalar or instant-vector expression.
struct References {
  using Evaluate = std::function<Result<Matrix>(const ExprPtr&, const Grid&)>;
  Evaluate ours;
  Evaluate theirs;
  Dialect dialect;
};

/// Explains why two values of `expr` at `time` differ, by comparing its operands. Returns the part to blame:
/// the innermost aggregation that is wrong, or failing that `expr`. Returns null where Prometheus could have
/// given either value, through a tie or the order in which it adds. Fails if Prometheus does.
Result<ExprPtr> find_culprit(const ExprPtr& expr, Millis time, const Matrix& ours, const Matrix& theirs,
                             const References& references);

}  // namespace sketchcar
