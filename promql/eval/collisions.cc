#include "promql/eval/collisions.h"

#include <algorithm>

#include "promql/eval/window_call.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

bool relabels(const Expr& expr) { return calls(expr, "label_replace", "label_join"); }

bool sets_name(const Expr& expr) {
  if (!relabels(expr)) return false;
  const auto* target = expr.as<Call>()->arguments[1]->as<StringLiteral>();
  return target == nullptr || target->value == kNameLabel;
}

bool keeps_name(const Aggregate& aggregate) {
  if (aggregate.op == AggregateOp::kTopk || aggregate.op == AggregateOp::kBottomk ||
      aggregate.op == AggregateOp::kLimitk)
    return true;
  return !aggregate.grouping.without && std::ranges::count(aggregate.grouping.labels, kNameLabel) > 0;
}

/// What the rows of a value may have for metric names.
enum class Names { kNone, kAllAlike, kSeveral };

Names names_of(const Selector& selector) {
  const auto names = selector.metric_names();
  return names && names->size() == 1 ? Names::kAllAlike : Names::kSeveral;
}

Names names_of(const Expr& expr, const Dialect& dialect);

Names names_of_operands(const Expr& expr, const Dialect& dialect) {
  Names names = Names::kNone;
  for (const ExprPtr& child : children(expr)) names = std::max(names, names_of(*child, dialect));
  return names;
}

Names names_of(const Expr& expr, const Dialect& dialect) {
  if (expr.type == ValueType::kScalar || expr.as<Negation>()) return Names::kNone;
  if (const Selector* selector = selector_of(expr)) return names_of(*selector);
  if (sets_name(expr)) return Names::kSeveral;
  if (const auto* aggregate = expr.as<Aggregate>(); aggregate && !keeps_name(*aggregate)) return Names::kNone;
  if (const auto window = WindowCall::of(expr, dialect); window && !window->function->keeps_metric_name) {
    return Names::kNone;
  }
  const Names names = names_of_operands(expr, dialect);
  const auto* binary = expr.as<Binary>();
  return binary && binary->op == BinaryOp::kOr && names != Names::kNone ? Names::kSeveral : names;
}

}  // namespace

CollisionRisk collision_risk(const Expr& expr, const Dialect& dialect) {
  if (relabels(expr)) {
    return dialect.since(2, 50) && !dialect.since(3, 9) ? CollisionRisk::kRelabeling : CollisionRisk::kNone;
  }
  const auto window = WindowCall::of(expr, dialect);
  const bool drops_names = window ? window->may_collide() : expr.as<Negation>() && !dialect.since(3, 9);
  return drops_names && names_of_operands(expr, dialect) == Names::kSeveral ? CollisionRisk::kDroppedNames
                                                                            : CollisionRisk::kNone;
}

bool may_have_several_names(const Expr& expr, const Dialect& dialect) {
  return names_of(expr, dialect) == Names::kSeveral;
}

}  // namespace sketchcar
