#include "optimizer/hub_streams.h"

#include <numeric>

#include "config/workload/variable_filter.h"
#include "optimizer/hub_demand.h"
#include "optimizer/hub_sketches.h"
#include "optimizer/passes/passes.h"
#include "precompute/global/stream_match.h"
#include "precompute/global/window_shape.h"
#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "precompute/tables/table_view.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

constexpr Millis kDefaultWindow = kHour;

bool is_range(const ExprPtr& expr) { return expr->as<RangeSelector>() != nullptr; }

/// Whether `expr` reads samples itself.
bool is_leaf(const Expr& expr) {
  const std::vector<ExprPtr> operands = children(expr);
  return expr.as<VectorSelector>() != nullptr || std::ranges::any_of(operands, is_range) ||
         (calls(expr, "timestamp") && operands[0]->as<VectorSelector>() != nullptr);
}

/// `expr`, or the wider expression that serves it for every value of a dashboard's variables.
ExprPtr for_any_variable(const ExprPtr& expr) {
  if (const Selector* selector = filterable_selector(*expr)) {
    Selector unfiltered = *selector;
    const bool has_variable = std::erase_if(unfiltered.matchers, is_variable_filter) > 0;
    return has_variable ? with_selector(*expr, std::move(unfiltered)) : expr;
  }
  const ExprPtr wider = over_all_values(*expr);
  return wider != nullptr ? wider : expr;
}

class StreamChooser {
 public:
  StreamChooser(const QueryOptions& options, const Settings& settings, const Dialect& dialect,
                const ProfileOf& profile_of)
      : options_(options), settings_(settings), dialect_(dialect), profile_of_(profile_of) {}

  QueryStreams choose(const ExprPtr& expr) && {
    const AccuracyTarget& target = options_.target;
    visit(expr, {options_.step, settings_.storage.planned_history(), std::min(target.relative, 1.0),
                 !target.is_exact()});
    const Family pinned = options_.family.value_or(Family::kExact);
    const auto is_pinned = [pinned](const StreamPlan& stream) { return stream.sketch.family == pinned; };
    const bool is_honoured = pinned == Family::kExact || std::ranges::any_of(streams_, is_pinned);
    return {std::move(streams_), is_honoured ? std::nullopt : std::optional(std::move(rejection_))};
  }

 private:
  /// Notes that a part of the query has a place for either family, so only its size can rule one out.
  void offer_place(Family one, Family other, bool has_statistics = true) {
    if (options_.family != one && options_.family != other) return;
    using enum Rejection::Reason;
    rejection_ = has_statistics
                     ? Rejection{kTargetNotSatisfied, "no size of it meets its share of the target"}
                     : Rejection{kMissingInputGuarantee, "it needs the hints l1 and smallest, or a profile"};
  }

  std::optional<SketchParams> sketch_for_quantile(const HubDemand& demand) {
    offer_place(Family::kDDSketch, Family::kKll);
    return quantile_sketch(options_, demand.relative, demand.allows_rank);
  }

  void visit(const ExprPtr& expr, const HubDemand& demand) {
    if (!has_selector(*expr)) return;
    if (const auto* aggregate = expr->as<Aggregate>()) return visit_aggregate(expr, *aggregate, demand);
    if (const auto* subquery = expr->as<Subquery>()) {
      const Millis history = demand.history + subquery->range + std::max<Millis>(0, subquery->shift.offset);
      return visit(subquery->inner, {step_of(*subquery, dialect_), history, 0, false, demand.is_tabulated});
    }
    if (is_leaf(*expr)) return visit_leaf(expr, demand);
    const HubDemand inherited = operand_demand(*expr, demand);
    for (const ExprPtr& operand : children(*expr)) visit(operand, inherited);
  }

  void visit_aggregate(const ExprPtr& expr, const Aggregate& aggregate, HubDemand demand) {
    const bool has_windows = add_group_windows(*expr, demand);
    // Before Prometheus 3 a range includes its start, and a group's window cannot say what lies just there.
    if (has_windows && is_made_of_windows(*expr, demand) && dialect_.reach(window()) < window()) return;
    if (is_per_series(*aggregate.inner) && add_merged_points(expr, aggregate, demand))
      demand.is_tabulated = true;
    if (has_windows) {
      if (!demand.is_tabulated && aggregate.inner->as<Aggregate>() != nullptr)
        add_points(aggregate.inner, demand);
      return;
    }
    const bool passes_error = is_regroupable(aggregate.op) || aggregate.op == AggregateOp::kAvg ||
                              aggregate.op == AggregateOp::kQuantile;
    for (const ExprPtr& operand : children(*expr))
      visit(operand, demand.with(passes_error ? demand.relative : 0, false));
  }

  bool add_merged_points(const ExprPtr& expr, Aggregate aggregate, const HubDemand& demand) {
    if (is_regroupable(aggregate.op)) {
      add_points(expr, demand);
      return true;
    }
    if (const std::optional<MeanParts> mean = mean_parts_of(*expr)) {
      add_points(mean->sum, demand);
      add_points(mean->count, demand);
      return true;
    }
    if (aggregate.op != AggregateOp::kQuantile || aggregate.parameter->as<NumberLiteral>() == nullptr)
      return false;
    const std::optional<SketchParams> sketch = sketch_for_quantile(demand);
    aggregate.parameter = make_expr(NumberLiteral{0.5}, ValueType::kScalar);  // One sketch serves them all.
    if (sketch) add_points(make_expr(aggregate), demand, *sketch);
    return sketch.has_value();
  }

  void add_points(const ExprPtr& expr, const HubDemand& demand, const SketchParams& sketch = {}) {
    const ExprPtr kept = sketch.family == Family::kExact ? for_any_variable(expr) : expr;
    streams_.push_back({.expr = kept, .length = demand.step, .sketch = sketch, .history = demand.history});
  }

  Millis window() const { return options_.window.value_or(kDefaultWindow); }

  bool add_group_windows(const Expr& expr, const HubDemand& demand) {
    const std::optional<WindowShape> shape = window_shape_of(expr);
    if (!shape || shape->range->range < window()) return false;
    const bool sums = shape->aggregate->op == AggregateOp::kSum;
    StreamPlan stream{
        .kind = StreamKind::kGroupWindows,
        .expr = shape->stream_expr(window()),
        .length = window(),
        .parts = sums ? kSumPart : kExtremesPart,
        .max_epsilon = demand.relative,
        .history = demand.history + shape->range->range + std::max<Millis>(0, shape->range->shift.offset)};
    if (const auto sized = sketch_for(*shape, stream.subject(), demand.relative);
        sized && (sums || shape->counts_groups)) {
      stream.kind = StreamKind::kSketchWindows;
      stream.parts = 0;
      stream.sketch = sized->params;
      stream.max_epsilon = sized->max_epsilon;
    } else if (shape->counts_groups) {
      return false;
    } else {
      stream.expr = for_any_variable(stream.expr);
    }
    streams_.push_back(stream);
    return true;
  }

  std::optional<GatedSketch> sketch_for(const WindowShape& shape, std::uint64_t subject, double relative) {
    if (shape.counts_groups) {
      offer_place(Family::kHll, Family::kHll);
      return distinct_sketch(options_, relative, settings_.hub ? settings_.hub->edges.size() : 1);
    }
    const std::optional<StreamProfile> profile = profile_of_(subject);
    if (shape.aggregate->op == AggregateOp::kSum)
      offer_place(Family::kCountMin, Family::kCountSketch, profile.has_value());
    return profile ? frequency_sketch(options_, relative, *profile) : std::nullopt;
  }

  /// Whether every step's range is made of whole windows, so that no points are needed.
  bool is_made_of_windows(const Expr& expr, const HubDemand& demand) const {
    return leaves_of(expr, demand.step, dialect_).back().grain % window() == 0;
  }

  void visit_leaf(const ExprPtr& expr, HubDemand demand) {
    const Leaf leaf = leaves_of(*expr, demand.step, dialect_).back();
    const std::vector<ExprPtr> operands = children(*expr);
    for (const ExprPtr& operand : operands) {
      if (operand->type == ValueType::kScalar) visit(operand, demand.with(0, false));
    }
    const bool is_long = std::ranges::any_of(operands, is_range) && leaf.length >= window();
    const bool has_windows = is_long && is_per_series(*expr) && add_series_windows(leaf, demand);
    if (demand.is_tabulated || (has_windows && is_made_of_windows(*expr, demand))) return;
    // These two are read at the ends of their windows, so their points are kept without the offset.
    const auto add_unshifted = [&](const ExprPtr& unshifted, Millis offset) {
      demand.history += std::max<Millis>(0, offset);
      demand.step = std::gcd(demand.step, offset);
      add_points(unshifted, demand);
    };
    if (const auto* vector = expr->as<VectorSelector>()) {
      add_unshifted(make_expr(VectorSelector{vector->selector}), vector->shift.offset);
    } else if (calls(*expr, "absent_over_time")) {
      add_unshifted(over_range("present_over_time", *leaf.selector, leaf.length),
                    operands[0]->as<RangeSelector>()->shift.offset);
    } else if (is_per_series(*expr)) {
      add_points(expr, demand);
    }
  }

  bool add_series_windows(const Leaf& leaf, const HubDemand& demand) {
    if (leaf.function == nullptr || leaf.selector->metric_names()->size() != 1) return false;
    StreamPlan stream{.kind = StreamKind::kSeriesWindows,
                      .expr = over_range("count_over_time", without_filters(*leaf.selector), window()),
                      .length = window(),
                      .parts = leaf.function->name == "count_over_time" ? kSumPart : leaf.function->parts,
                      .max_epsilon = gate_share(leaf.function->name, demand.relative),
                      .history = demand.history + leaf.farthest};
    if (leaf.is_quantile()) {
      const std::optional<SketchParams> sketch = sketch_for_quantile(demand);
      if (!sketch) return false;
      stream.sketch = *sketch;
      // The gate moves a quantile by a rank of up to epsilon / (1 - epsilon).
      const double rank = demand.allows_rank ? options_.target.rank : 0;
      stream.max_epsilon = rank / (1 + rank);
    } else if (leaf.function->from_summary == nullptr) {
      return false;
    }
    streams_.push_back(stream);
    return true;
  }

  const QueryOptions& options_;
  const Settings& settings_;
  const Dialect& dialect_;
  const ProfileOf& profile_of_;
  std::vector<StreamPlan> streams_;
  Rejection rejection_{Rejection::Reason::kUnsupportedComposition,
                       "no part of the query can use it at a hub"};
};

}  // namespace

QueryStreams streams_for(const ExprPtr& expr, const QueryOptions& options, const Settings& settings,
                         const Dialect& dialect, const ProfileOf& profile_of) {
  return StreamChooser(options, settings, dialect, profile_of).choose(expr);
}

}  // namespace sketchcar
