// check_supported().

#include "promql/eval/evaluator.h"
#include "promql/eval/traits.h"
#include "promql/eval/window_call.h"
#include "promql/functions/instant_function.h"
#include "promql/parser/signatures.h"

namespace sketchcar {
namespace {

Error unsupported(std::string_view construct) {
  return make_error(ErrorCode::kUnsupported, "{} is not evaluated locally", construct);
}

Status check_enabled(std::string_view name, const Dialect& dialect) {
  if (dialect.has_experimental_functions) return {};
  return make_error(ErrorCode::kUnsupported,
                    "{}() needs Prometheus to run with --enable-feature=promql-experimental-functions", name);
}

Status check_call(const Expr& expr, const Call& call, const Dialect& dialect) {
  const Signature* const signature = find_signature(call.function, dialect.version);
  if (signature != nullptr && dialect.version < signature->stable_since)
    RETURN_IF_ERROR(check_enabled(call.function, dialect));
  const std::optional<WindowCall> window = WindowCall::of(expr, dialect);
  if (!window && find_instant_function(call.function) == nullptr) return unsupported(call.function + "()");
  // Prometheus loses the offset there.
  if (window && call.function == "timestamp" && window->is_anchored() && window->shift.offset != 0) {
    return unsupported("timestamp() of a selector with both @ and offset");
  }
  // It slides the window with the steps, but fetches no more samples for it.
  if (window && window->is_anchored() && !is_step_invariant(expr, dialect) && !dialect.since(2, 51))
    return unsupported("before Prometheus 2.51, a window with @ whose result changes over time");
  return {};
}

// In these cases Prometheus reads the parameter at the first step only, or leaves its anchor unresolved.
Status check_parameter(const Aggregate& aggregate, const Dialect& dialect) {
  if (!aggregate.parameter) return {};
  if (aggregate.op == AggregateOp::kLimitk) RETURN_IF_ERROR(check_enabled("limitk", dialect));
  if (fix_anchors(*aggregate.parameter, {}) != nullptr) {
    return unsupported("@ start() or @ end() in an aggregation's parameter");
  }
  if (is_step_invariant(*aggregate.parameter, dialect)) return {};
  if (dialect.since(2, 51) && !dialect.since(3, 5)) {
    return unsupported("on Prometheus 2.51 to 3.4, an aggregation's parameter that changes over time");
  }
  if (is_step_invariant(*aggregate.inner, dialect) && aggregate.inner->type == ValueType::kVector) {
    return unsupported("an aggregation of a constant vector with a parameter that changes over time");
  }
  return {};
}

}  // namespace

Status check_supported(const Expr& expr, const Dialect& dialect) {
  if (const auto* call = expr.as<Call>()) RETURN_IF_ERROR(check_call(expr, *call, dialect));
  if (const auto* aggregate = expr.as<Aggregate>()) RETURN_IF_ERROR(check_parameter(*aggregate, dialect));
  for (const ExprPtr& operand : children(expr)) RETURN_IF_ERROR(check_supported(*operand, dialect));
  return {};
}

}  // namespace sketchcar
