#include "precompute/global/windows/window_shape.h"

#include "precompute/tables/table_view.h"

namespace sketchcar {
namespace {

bool commutes(AggregateOp op, std::string_view function) {
  return (op == AggregateOp::kSum && (function == "sum_over_time" || function == "count_over_time")) ||
         (op == AggregateOp::kMax && function == "max_over_time") ||
         (op == AggregateOp::kMin && function == "min_over_time");
}

bool has_value_for_any_sample(std::string_view function) {
  return function.ends_with("_over_time") && function != "last_over_time";
}

}  // namespace

ExprPtr WindowShape::stream_expr(Millis length) const {
  const std::string name =
      !counts_groups && function->name == "sum_over_time" ? "sum_over_time" : "count_over_time";
  const ExprPtr groups = make_expr(
      Aggregate{AggregateOp::kSum, aggregate->grouping, nullptr, over_range(name, range->selector, length)});
  return counts_groups ? make_expr(Aggregate{AggregateOp::kCount, {}, nullptr, groups}) : groups;
}

std::optional<WindowShape> window_shape_of(const Expr& expr) {
  const auto* outer = expr.as<Aggregate>();
  if (outer == nullptr) return std::nullopt;
  const auto* inner = outer->inner->as<Aggregate>();
  WindowShape shape{.aggregate = inner != nullptr ? inner : outer, .counts_groups = inner != nullptr};
  const auto* call = shape.aggregate->inner->as<Call>();
  if (call == nullptr || call->arguments.size() != 1 ||
      filterable_selector(*shape.aggregate->inner) == nullptr) {
    return std::nullopt;
  }
  shape.range = call->arguments[0]->as<RangeSelector>();
  shape.function = find_window_function(call->function);
  if (shape.range->shift.anchor != TimeShift::Anchor::kNone) return std::nullopt;
  const bool fits = shape.counts_groups
                        ? outer->op == AggregateOp::kCount && outer->grouping == Grouping() &&
                              is_regroupable(inner->op) && has_value_for_any_sample(call->function)
                        : commutes(outer->op, call->function);
  return fits ? std::optional(shape) : std::nullopt;
}

}  // namespace sketchcar
