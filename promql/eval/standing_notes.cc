#include "promql/eval/standing_notes.h"

#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

const Expr* quantile_of(const Expr& expr) {
  if (aggregates_with(expr, AggregateOp::kQuantile)) return expr.as<Aggregate>()->parameter.get();
  return calls(expr, "quantile_over_time", "histogram_quantile") ? expr.as<Call>()->arguments[0].get()
                                                                 : nullptr;
}

}  // namespace

bool add_standing_notes(const Route& route, bool has_values, Notes& notes) {
  bool needs_values = false;
  for (const Route& operand : route.operands) needs_values |= add_standing_notes(operand, has_values, notes);
  if (const Expr* const phi = quantile_of(*route.expr); phi != nullptr && phi->as<NumberLiteral>())
    notes.check_quantiles({&phi->as<NumberLiteral>()->value, 1});
  if (!route.window || route.window->selector == nullptr || route.takes_histograms ||
      !calls(*route.expr, "rate", "increase"))
    return needs_values;
  const auto names = route.window->selector->metric_names();
  if (!names || names->size() != 1 || is_named_like_counter(names->front())) return needs_values;
  if (has_values) notes.check_counter(names->front());
  return true;
}

void warn_of_sorts(const Route& route, Notes& notes) {
  if (route.grid.count > 1 && !route.repeats &&
      calls(*route.expr, "sort", "sort_desc", "sort_by_label", "sort_by_label_desc"))
    notes.warn("sort is ineffective for range queries since results are always ordered by labels");
  for (const Route& operand : route.operands) warn_of_sorts(operand, notes);
}

}  // namespace sketchcar
