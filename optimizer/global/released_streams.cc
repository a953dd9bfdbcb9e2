#include "optimizer/global/released_streams.h"

#include <numeric>

#include "optimizer/global/hub_plan.h"
#include "precompute/global/summaries/summary.h"
#include "precompute/global/windows/window_shape.h"
#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "precompute/sketches/bounds.h"
#include "precompute/tables/family_shapes.h"
#include "precompute/tables/table_view.h"
#include "promql/parser/inspect.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

/// Adds what such an edge can compute of `plan`, from which the hub then computes the rest.
void add_followable(PartPlan plan, ReleasedStreams& streams) {
  const bool is_quantile = plan.sketch.family == Family::kDDSketch || plan.sketch.family == Family::kKll;
  const Summary* const summary = is_quantile ? nullptr : summary_of(plan);
  const auto* aggregate = plan.expr->as<Aggregate>();
  if (summary != nullptr || (aggregate != nullptr && !is_regroupable(aggregate->op) && !is_quantile)) {
    for (const ExprPtr& input :
         summary != nullptr ? summary->inputs(*plan.expr) : std::vector{aggregate->inner})
      add_followable({.expr = input, .length = plan.length, .history = plan.history}, streams);
    return;
  }
  const auto is_plain = [](const Leaf& leaf) {
    return leaf.function != nullptr && leaf.selector->metric_names();
  };
  if (!std::ranges::all_of(leaves_of(*plan.expr, plan.length, {}), is_plain)) return;
  constexpr Millis kLongestHistory = 3650 * kDay;
  plan.history = std::min(plan.history, kLongestHistory);
  streams.emplace(released_id(plan), plan);
}

/// Tries every stream that the first release's planner could have made of each node of one query.
class Guesser {
 public:
  Guesser(const QueryOptions& options, const Dialect& dialect, ReleasedStreams& streams)
      : options_(options),
        dialect_(dialect),
        window_(options.window.value_or(kDefaultWindow)),
        streams_(streams) {
    // A product or ratio of two series left each r / (2 + r) of an error r.
    constexpr int kMostProducts = 5;
    double relative = std::min(options.target.relative, 1.0);
    for (int products = 0; products <= kMostProducts; ++products, relative /= 2 + relative)
      quantile_sketches_.push_back({.family = Family::kDDSketch, .alpha = std::min(relative / 2, 0.05)});
    for (std::uint32_t k = 64; k <= kMostKllK && options.family == Family::kKll; k *= 2)
      quantile_sketches_.push_back(
          {.family = Family::kKll, .k = k, .delta = options.target.delta, .seed = 1});
  }

  void visit(const ExprPtr& expr, Millis step) {
    if (!reads_series(*expr)) return;
    if (expr->type == ValueType::kVector) add_points(expr, step);
    if (const auto* aggregate = expr->as<Aggregate>()) visit_aggregate(*expr, *aggregate, step);
    if (const auto* vector = expr->as<VectorSelector>())
      add_points(make_expr(VectorSelector{vector->selector}), std::gcd(step, vector->shift.offset));
    if (const auto* range = expr->as<RangeSelector>()) visit_range(*range, step);
    if (const auto* subquery = expr->as<Subquery>()) step = step_of(*subquery, dialect_);
    for (const ExprPtr& operand : children(*expr)) visit(operand, step);
  }

 private:
  void add(const PartPlan& plan) {
    if (plan.check().ok()) streams_.emplace(released_id(plan), plan);
  }

  void add_points(const ExprPtr& expr, Millis step) {
    for (const ExprPtr& form : {expr, for_any_variable(expr)}) add({.expr = form, .length = step});
  }

  void visit_aggregate(const Expr& expr, const Aggregate& aggregate, Millis step) {
    if (aggregate.op == AggregateOp::kAvg) {
      for (const AggregateOp op : {AggregateOp::kSum, AggregateOp::kCount})
        add_points(make_expr(Aggregate{op, aggregate.grouping, nullptr, aggregate.inner}), step);
    }
    if (aggregate.op == AggregateOp::kQuantile) {
      const ExprPtr median =
          with_children(expr, {make_expr(NumberLiteral{0.5}, ValueType::kScalar), aggregate.inner});
      for (const SketchParams& sketch : quantile_sketches_)
        add({.expr = median, .length = step, .sketch = sketch});
    }
    const std::optional<WindowShape> shape = window_shape_of(expr);
    if (!shape) return;
    const ExprPtr groups = shape->stream_expr(window_);
    for (const SummaryParts parts :
         {SummaryParts{kSumPart}, SummaryParts{kExtremesPart}, SummaryParts{kSumPart | kExtremesPart}}) {
      for (const ExprPtr& form : {groups, for_any_variable(groups)})
        add({PartKind::kGroupWindows, form, window_, parts});
    }
    add_pinned_sketches(groups);
  }

  void add_pinned_sketches(const ExprPtr& groups) {
    const SketchParams pinned{
        .family = options_.family.value_or(Family::kExact), .delta = options_.target.delta, .seed = 1};
    PartPlan plan{PartKind::kSketchWindows, groups, window_, 0, pinned};
    SketchParams& sketch = plan.sketch;
    if (pinned.family == Family::kHll) {
      for (sketch.precision = kLeastHllPrecision; sketch.precision <= kMostHllPrecision; ++sketch.precision)
        add(plan);
    }
    if (!counts_by_key(pinned.family) || !(pinned.delta > 0)) return;
    sketch.depth = pinned.family == Family::kCountMin ? count_min_depth(pinned.delta, 0) : 5;
    for (sketch.width = kLeastWidth; sketch.width <= kMostWidth; sketch.width *= 2) add(plan);
  }

  void visit_range(const RangeSelector& range, Millis step) {
    add_points(over_range("present_over_time", range.selector, range.range),
               std::gcd(step, range.shift.offset));
    if (range.range < window_ || !range.selector.metric_names()) return;
    PartPlan plan{PartKind::kSeriesWindows,
                  over_range("count_over_time", without_filters(range.selector), window_), window_};
    for (unsigned parts = 0; parts <= kAllParts; ++parts) {
      plan.parts = static_cast<SummaryParts>(parts);
      plan.sketch = {};
      add(plan);
      for (const SketchParams& sketch : quantile_sketches_) {
        plan.sketch = sketch;
        add(plan);
      }
    }
  }

  const QueryOptions& options_;
  const Dialect& dialect_;
  const Millis window_;
  ReleasedStreams& streams_;
  std::vector<SketchParams> quantile_sketches_;
};

}  // namespace

ReleasedPlan plan_released_edges(const Settings& settings, const Dialect& dialect) {
  Settings unsharded = settings;
  unsharded.hub = HubSettings();
  ReleasedStreams streams;
  for (const auto& [id, stream] : plan_hub(unsharded, dialect).streams) {
    if (stream.need == HubStream::Need::kAll) add_followable(stream.plan, streams);
  }
  ReleasedPlan plan{dialect.version};
  for (const auto& [id, stream] : streams) plan.streams.push_back(stream);
  return plan;
}

ReleasedStreams possible_released_streams(const Settings& settings, const Dialect& dialect) {
  ReleasedStreams streams;
  for (const PartPlan& stream : plan_released_edges(settings, dialect).streams)
    streams.emplace(released_id(stream), stream);
  for (const QuerySettings& query : settings.queries) {
    if (const Result<ExprPtr> expr = parse_query(query.expr, dialect.version); expr.ok())
      Guesser(query.options, dialect, streams).visit(*expr, query.options.step);
  }
  return streams;
}

}  // namespace sketchcar
