#include "promql/eval/traits.h"

#include "promql/eval/window_call.h"
#include "promql/functions/instant_function.h"
#include "promql/functions/ordering.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

template <typename Predicate>
bool all_operands(const Expr& expr, Predicate predicate) {
  const std::vector<ExprPtr> operands = children(expr);
  return std::all_of(operands.begin(), operands.end(),
                     [&](const ExprPtr& operand) { return predicate(*operand); });
}

}  // namespace

bool is_step_invariant(const Expr& expr, const Dialect& dialect) {
  if (const auto window = WindowCall::of(expr, dialect)) {
    return window->is_anchored() && !calls(expr, "predict_linear") &&
           (window->parameter == nullptr || is_step_invariant(*window->parameter, dialect));
  }
  if (const auto* call = expr.as<Call>()) {
    const InstantFunction* function = find_instant_function(call->function);
    if (function == nullptr || function->reads_the_time) return false;
  }
  return all_operands(expr, [&](const Expr& operand) { return is_step_invariant(operand, dialect); });
}

bool passes_order_on(const Expr& expr) {
  return expr.type == ValueType::kVector && expr.as<Aggregate>() == nullptr && !sets_order(expr) &&
         !calls(expr, "absent");
}

bool inherits_order(const Expr& expr) {
  return passes_order_on(expr) && !all_operands(expr, [](const Expr& operand) {
           return !sets_order(operand) && !inherits_order(operand);
         });
}

bool reads_only_totals(const Expr& expr) {
  return calls(expr, "histogram_count", "histogram_sum", "histogram_avg");
}

bool is_aggregated(const Expr& expr) {
  if (expr.as<VectorSelector>() || expr.as<RangeSelector>()) return false;
  if (expr.as<Aggregate>() || expr.type == ValueType::kScalar) return true;
  return calls(expr, "absent", "absent_over_time") || all_operands(expr, is_aggregated);
}

ExprPtr fix_anchors(const Expr& expr, TimeRange span) {
  std::vector<ExprPtr> operands = children(expr);
  bool has_changed = false;
  for (ExprPtr& operand : operands) {
    if (ExprPtr fixed = fix_anchors(*operand, span)) {
      operand = std::move(fixed);
      has_changed = true;
    }
  }
  ExprPtr rebuilt = has_changed ? with_children(expr, std::move(operands)) : nullptr;
  const TimeShift* shift = shift_of(expr.node);
  if (!shift || (shift->anchor != TimeShift::Anchor::kStart && shift->anchor != TimeShift::Anchor::kEnd)) {
    return rebuilt;
  }
  Expr::Node node = rebuilt ? rebuilt->node : expr.node;
  *shift_of(node) = {.offset = shift->offset,
                     .anchor = TimeShift::Anchor::kTime,
                     .anchor_time = shift->anchor == TimeShift::Anchor::kStart ? span.first : span.last};
  return make_expr(std::move(node), expr.type);
}

}  // namespace sketchcar
