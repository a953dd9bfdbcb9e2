#include "precompute/query_shape.h"

#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

ExprPtr generalised(const Expr& expr) {
  if (expr.as<NumberLiteral>() != nullptr) return make_expr(NumberLiteral{}, expr.type);
  if (const auto* vector = expr.as<VectorSelector>()) {
    return make_expr(VectorSelector{without_filters(vector->selector)}, expr.type);
  }
  if (const auto* range = expr.as<RangeSelector>()) {
    return make_expr(RangeSelector{without_filters(range->selector), kMinute}, expr.type);
  }
  if (const auto* subquery = expr.as<Subquery>()) {
    return make_expr(Subquery{generalised(*subquery->inner), kMinute}, expr.type);
  }
  std::vector<ExprPtr> operands = children(expr);
  for (ExprPtr& operand : operands) operand = generalised(*operand);
  return with_children(expr, std::move(operands));
}

}  // namespace

std::string query_shape(const Expr& expr) { return to_promql(*generalised(expr)); }

Selector without_filters(const Selector& selector) {
  Selector names = selector;
  std::erase_if(names.matchers, [](const Matcher& matcher) { return matcher.name() != kNameLabel; });
  return names;
}

}  // namespace sketchcar
