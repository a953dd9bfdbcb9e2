#include "optimizer/global/hub_streams.h"

#include "config/workload/variable_filter.h"
#include "optimizer/passes/passes.h"
#include "precompute/global/summaries/summary.h"
#include "precompute/global/windows/window_shape.h"
#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "precompute/tables/table_view.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

/// How much of a relative error in a range function's result the gate may have, where it may have any.
double gate_share(std::string_view function, double relative) {
  if (function == "avg_over_time" || function == "rate" || function == "increase") return relative / 2;
  const bool is_direct = function == "sum_over_time" || function == "count_over_time" ||
                         function == "max_over_time" || function == "min_over_time" ||
                         function == "present_over_time";
  return is_direct ? relative : 0;
}

/// A quantile's sketches merge as sums do.
ExprPtr quantile_for_any_variable(const Aggregate& quantile) {
  Aggregate wider =
      *for_any_variable(make_expr(Aggregate{AggregateOp::kSum, quantile.grouping, nullptr, quantile.inner}))
           ->as<Aggregate>();
  wider.op = quantile.op;
  wider.parameter = quantile.parameter;
  return make_expr(std::move(wider));
}

bool has_variable(const Expr& expr) {
  return std::ranges::any_of(leaves_of(expr, kMinute, {}), [](const Leaf& leaf) {
    return std::ranges::any_of(leaf.selector->matchers, is_variable_filter);
  });
}

/// A hub can filter rows only before they are changed. So where a variable filters them, they are pushed as
/// they are then.
void add_filterable(PartPlan plan, const ErrorRoom& room, std::vector<HubStream>& streams) {
  plan.expr = for_any_variable(plan.expr);
  plan.max_epsilon = room.relative;
  const std::vector<ExprPtr> operands = children(*plan.expr);
  const auto is_range = [](const ExprPtr& operand) { return operand->type == ValueType::kMatrix; };
  if (!has_variable(*plan.expr) || plan.expr->as<Aggregate>() || std::ranges::any_of(operands, is_range))
    return streams.push_back({std::move(plan)});
  const ErrorRoom below = room_below(*plan.expr, room);
  for (const ExprPtr& operand : operands) {
    plan.expr = operand;
    if (reads_series(*operand)) add_filterable(plan, below, streams);
  }
}

PartPlan points_for(const SplitPart& part, const QueryOptions& options) {
  PartPlan plan = part.plan;

  if (aggregates_with(*plan.expr, AggregateOp::kQuantile))
    plan.expr = quantile_for_any_variable(*plan.expr->as<Aggregate>());
  if (plan.sketch.heavy_keys > 0 && plan.sketch.family == Family::kExact && !options.family &&
      part.room.relative > 0 && part.room.delta > 0)
    plan.sketch = with_count_min(plan.sketch, part.room.delta);
  return plan;
}

std::optional<PartPlan> series_windows(const SplitPart& part, const Leaf& leaf, const QueryOptions& options,
                                       Millis window) {
  const auto names = leaf.selector->metric_names();
  if (leaf.function == nullptr || leaf.function->reads_stale_markers || leaf.length < window || !names ||
      names->size() != 1)
    return std::nullopt;
  const auto* aggregate = part.plan.expr->as<Aggregate>();
  const bool is_value =
      filterable_selector(aggregate != nullptr ? *aggregate->inner : *part.plan.expr) != nullptr;
  const ErrorRoom room = !is_value              ? ErrorRoom()
                         : aggregate != nullptr ? room_below(*part.plan.expr, part.room)
                                                : part.room;
  PartPlan plan{.kind = PartKind::kSeriesWindows,
                .expr = over_range("count_over_time", without_filters(*leaf.selector), window),
                .length = window,
                .parts = leaf.function->name == "count_over_time" ? kSumPart : leaf.function->parts,
                .max_epsilon = gate_share(leaf.function->name, room.relative),
                .history = leaf.farthest};
  if (!leaf.is_quantile()) return leaf.function->from_summary != nullptr ? std::optional(plan) : std::nullopt;
  const std::optional<SketchParams> sketch = quantile_sketch(room, options.family);
  if (!sketch) return std::nullopt;
  plan.sketch = *sketch;
  plan.max_epsilon =
      room.rank / (1 + room.rank);  // The gate moves a quantile by a rank of up to e / (1 - e).
  return plan;
}

/// Those that serve `part` over any range that starts on a boundary.
std::vector<PartPlan> windows_for(const SplitPart& part, const QueryOptions& options,
                                  const Dialect& dialect) {
  if (!options.window || summary_of(part.plan) != nullptr) return {};
  const Millis window = *options.window;
  const std::optional<WindowShape> shape = window_shape_of(*part.plan.expr);
  if (shape && !shape->counts_groups && shape->range->range >= window) {
    return {{.kind = PartKind::kGroupWindows,
             .expr = for_any_variable(shape->stream_expr(window)),
             .length = window,
             .parts = shape->aggregate->op == AggregateOp::kSum ? kSumPart : kExtremesPart,
             .max_epsilon = part.room.relative,
             .history = shape->range->range + std::max<Millis>(0, shape->range->shift.offset)}};
  }
  std::vector<PartPlan> plans;
  for (const Leaf& leaf : leaves_of(*part.plan.expr, window, dialect)) {
    if (std::optional<PartPlan> plan = series_windows(part, leaf, options, window))
      plans.push_back(*std::move(plan));
  }
  return plans;
}

}  // namespace

std::vector<HubStream> streams_for(const Split& split, const QuerySettings& query, Millis history,
                                   const Dialect& dialect) {
  std::vector<HubStream> streams;
  for (const SplitPart& part : split.parts) {
    const Expr& expr = *part.plan.expr;
    if (part.is_fallback || std::ranges::any_of(leaves_of(expr, kMinute, dialect), &Leaf::is_anchored))
      continue;
    const Millis reach = history + part.plan.history;
    for (PartPlan& plan : windows_for(part, query.options, dialect)) {
      plan.history += reach;
      streams.push_back({std::move(plan)});
    }
    if (query.is_instant && part.plan.length == 0) continue;
    const Millis step = part.plan.length > 0 ? part.plan.length : query.options.step;
    PartPlan points = points_for(part, query.options);
    points.length = step;
    points.history = reach;
    summary_of(points) != nullptr ? streams.push_back({std::move(points)})
                                  : add_filterable(std::move(points), part.room, streams);
    const auto add = [&](const std::vector<ExprPtr>& exprs, HubStream::Need need) {
      for (const ExprPtr& one : exprs)
        streams.push_back({{.expr = for_any_variable(one), .length = step, .history = reach}, need});
    };
    add(part.witnesses, HubStream::Need::kAll);
    add(sample_counts_for(expr, dialect), HubStream::Need::kReplicated);
    if (part.is_partial) add(series_lists_for(expr, dialect), HubStream::Need::kWithTwin);
  }
  return streams;
}

ExprPtr for_any_variable(const ExprPtr& expr) {
  if (const Selector* selector = filterable_selector(*expr)) {
    Selector unfiltered = *selector;
    const bool has_variable = std::erase_if(unfiltered.matchers, is_variable_filter) > 0;
    return has_variable ? with_selector(*expr, std::move(unfiltered)) : expr;
  }
  const ExprPtr wider = over_all_values(*expr);
  return wider != nullptr ? wider : expr;
}

}  // namespace sketchcar
