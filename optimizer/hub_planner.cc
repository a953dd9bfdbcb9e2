#include "optimizer/hub_planner.h"

#include <numeric>

#include "optimizer/hub_sketches.h"
#include "precompute/global/window_shape.h"
#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "precompute/tables/table_view.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr Millis kDefaultWindow = kHour;

/// The terms on which one node is wanted.
struct Demand {
  Millis step = 0;
  Millis history = 0;
  double relative = 0;        ///< The error that the node's value may have.
  bool allows_rank = false;   ///< Whether a rank error would still be one in the answer.
  bool is_tabulated = false;  ///< Points above it serve the query's own grid.

  Demand with(double share, bool rank) const {
    return {step, history, share, rank && allows_rank, is_tabulated};
  }
};

bool reads_series(const Expr& expr) { return !leaves_of(expr, kMinute, {}).empty(); }

/// Whether each series of the result comes from one series of one edge.
bool is_per_series(const Expr& expr) {
  if (expr.as<Aggregate>() != nullptr) return false;
  static const std::set<std::string_view> kAcrossSeries = {
      "absent", "absent_over_time", "histogram_quantile", "scalar", "sort", "sort_desc", "vector"};
  if (const auto* call = expr.as<Call>(); call != nullptr && kAcrossSeries.contains(call->function))
    return false;
  std::vector<ExprPtr> operands = children(expr);
  std::erase_if(operands, [](const ExprPtr& operand) { return !reads_series(*operand); });
  if (const auto* binary = expr.as<Binary>(); binary != nullptr && binary->left->type == ValueType::kVector &&
                                              binary->right->type == ValueType::kVector) {
    return false;
  }
  return operands.empty() ? reads_series(expr) : operands.size() == 1 && is_per_series(*operands[0]);
}

/// How much of a relative error in a range function's result the gate may have, where it may have any.
double gate_share(std::string_view function, double relative) {
  if (function == "avg_over_time" || function == "rate" || function == "increase") return relative / 2;
  const bool is_direct = function == "sum_over_time" || function == "count_over_time" ||
                         function == "max_over_time" || function == "min_over_time" ||
                         function == "present_over_time";
  return is_direct ? relative : 0;
}

class StreamPlanner {
 public:
  StreamPlanner(const Settings& settings, const Dialect& dialect, const HubProfiles& profiles,
                const HubPlanning* previous)
      : settings_(settings), dialect_(dialect), profiles_(profiles), previous_(previous) {}

  HubPlanning plan() {
    std::vector<std::set<std::string>> query_keys;
    for (const QuerySettings& query : settings_.queries) {
      query_ = &query;
      used_.clear();
      PlannedQuery& planned =
          result_.queries.emplace_back(PlannedQuery{query.expr, query.origin, nullptr, query.options.target});
      if (const Status status = add_query(planned); !status.ok()) planned.why_forwarded = status.error();
      query_keys.push_back(used_);
    }
    result_.plan.version = dialect_.version;
    for (const auto& [key, stream] : streams_) result_.plan.streams.push_back(stream);
    for (const std::set<std::string>& keys : query_keys) {
      std::set<std::uint64_t>& ids = result_.query_streams.emplace_back();
      for (const std::string& key : keys) ids.insert(streams_.at(key).id());
    }
    return std::move(result_);
  }

 private:
  Status add_query(PlannedQuery& planned) {
    ASSIGN_OR_RETURN(planned.expr, parse_query(planned.text, dialect_.version));
    RETURN_IF_ERROR(check_supported(*planned.expr, dialect_));
    for (const Leaf& leaf : leaves_of(*planned.expr, query_->options.step, dialect_)) {
      if (leaf.is_anchored)
        return Error{ErrorCode::kUnsupported, "edges cannot precompute what lies under an @"};
      if (!leaf.selector->metric_names()) {
        return make_error(ErrorCode::kUnsupported, "{} does not name its metrics", to_promql(*leaf.selector));
      }
    }
    const AccuracyTarget& target = planned.target;
    visit(planned.expr, {query_->options.step, settings_.storage.retention, std::min(target.relative, 1.0),
                         !target.is_exact()});
    return {};
  }

  void visit(const ExprPtr& expr, const Demand& demand) {
    if (!reads_series(*expr)) return;
    if (const auto* aggregate = expr->as<Aggregate>()) return visit_aggregate(expr, *aggregate, demand);
    if (const auto* subquery = expr->as<Subquery>()) {
      const Millis history = demand.history + subquery->range + std::max<Millis>(0, subquery->shift.offset);
      return visit(subquery->inner, {step_of(*subquery, dialect_), history, 0, false, demand.is_tabulated});
    }
    const std::vector<ExprPtr> operands = children(*expr);
    const auto is_range = [](const ExprPtr& operand) { return operand->as<RangeSelector>() != nullptr; };
    if (expr->as<VectorSelector>() != nullptr || std::ranges::any_of(operands, is_range))
      return visit_leaf(expr, demand);
    const Demand inherited = operand_demand(*expr, demand);
    for (const ExprPtr& operand : operands) visit(operand, inherited);
  }

  static Demand operand_demand(const Expr& expr, const Demand& demand) {
    const auto* binary = expr.as<Binary>();
    if (binary == nullptr) return demand.with(0, false);
    const bool scales = binary->op == BinaryOp::kMultiply || binary->op == BinaryOp::kDivide;
    const bool has_constant = !reads_series(*binary->left) || !reads_series(*binary->right);
    if (scales && has_constant) return demand;
    // Two errors e give 2e / (1 - e) in a ratio.
    if (scales) return demand.with(demand.relative / (2 + demand.relative), false);
    return demand.with(binary->op == BinaryOp::kAdd ? demand.relative : 0, false);
  }

  void visit_aggregate(const ExprPtr& expr, const Aggregate& aggregate, Demand demand) {
    const bool has_windows = add_group_windows(*expr, demand);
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

  bool add_merged_points(const ExprPtr& expr, Aggregate aggregate, const Demand& demand) {
    if (is_regroupable(aggregate.op)) {
      add_points(expr, demand);
      return true;
    }
    if (aggregate.op == AggregateOp::kAvg) {
      for (const AggregateOp op : {AggregateOp::kSum, AggregateOp::kCount}) {
        aggregate.op = op;
        add_points(make_expr(aggregate), demand);
      }
      return true;
    }
    if (aggregate.op != AggregateOp::kQuantile || aggregate.parameter->as<NumberLiteral>() == nullptr)
      return false;
    const std::optional<SketchParams> sketch =
        quantile_sketch(query_->options, demand.relative, demand.allows_rank);
    aggregate.parameter = make_expr(NumberLiteral{0.5}, ValueType::kScalar);  // One sketch serves them all.
    if (sketch) add_points(make_expr(aggregate), demand, *sketch);
    return sketch.has_value();
  }

  void add_points(const ExprPtr& expr, const Demand& demand, const SketchParams& sketch = {}) {
    add({.expr = expr, .length = demand.step, .sketch = sketch, .history = demand.history});
  }

  Millis window() const { return query_->options.window.value_or(kDefaultWindow); }

  bool add_group_windows(const Expr& expr, const Demand& demand) {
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
    }
    add(stream);
    return true;
  }

  std::optional<GatedSketch> sketch_for(const WindowShape& shape, std::uint64_t subject, double relative) {
    if (shape.counts_groups)
      return distinct_sketch(query_->options, relative, settings_.hub ? settings_.hub->edges.size() : 1);
    const auto found = profiles_.find(subject);
    std::optional<StreamProfile> profile =
        found != profiles_.end() ? std::optional(found->second) : hinted_profile(query_->hints);
    if (previous_ != nullptr && previous_->sized_for.contains(subject)) {
      const StreamProfile& before = previous_->sized_for.at(subject);
      if (!profile || is_within_margin(*profile, before)) profile = before;
    }
    if (!profile) return std::nullopt;
    result_.sized_for[subject] = *profile;
    return frequency_sketch(query_->options, relative, *profile);
  }

  void visit_leaf(const ExprPtr& expr, const Demand& demand) {
    const Leaf leaf = leaves_of(*expr, demand.step, dialect_).back();
    const auto* vector = expr->as<VectorSelector>();
    const bool has_windows = vector == nullptr && leaf.length >= window() && add_series_windows(leaf, demand);
    if (demand.is_tabulated) return;
    // A window is cut at most steps, so a sliding range needs points as well, unless its step is a window.
    if (has_windows && leaf.grain % window() == 0) return;
    Demand shifted = demand;
    shifted.history += std::max<Millis>(0, leaf.nearest);
    if (vector != nullptr) shifted.step = std::gcd(demand.step, vector->shift.offset);
    if (vector != nullptr || is_per_series(*expr)) {
      add_points(vector != nullptr ? make_expr(VectorSelector{vector->selector}) : expr, shifted);
    } else if (const auto* call = expr->as<Call>(); call->function == "absent_over_time" && !has_windows) {
      add_series_windows(leaf, demand);
    }
  }

  bool add_series_windows(const Leaf& leaf, const Demand& demand) {
    if (leaf.function == nullptr || leaf.selector->metric_names()->size() != 1) return false;
    const ExprPtr range =
        make_expr(RangeSelector{without_filters(*leaf.selector), window()}, ValueType::kMatrix);
    StreamPlan stream{.kind = StreamKind::kSeriesWindows,
                      .expr = make_expr(Call{"count_over_time", {range}}),
                      .length = window(),
                      .parts = leaf.function->name == "count_over_time" ? kSumPart : leaf.function->parts,
                      .max_epsilon = gate_share(leaf.function->name, demand.relative),
                      .history = demand.history + leaf.farthest};
    if (leaf.is_quantile()) {
      const std::optional<SketchParams> sketch =
          quantile_sketch(query_->options, demand.relative, demand.allows_rank);
      if (!sketch) return false;
      stream.sketch = *sketch;
      stream.max_epsilon = demand.allows_rank ? 1 : 0;
    } else if (leaf.function->from_summary == nullptr) {
      return false;
    }
    add(stream);
    return true;
  }

  /// Streams that differ only in their parts and in their tolerance become one that suits both.
  void add(const StreamPlan& stream) {
    const bool is_quantile = stream.sketch.family == Family::kDDSketch;
    StreamPlan common = stream;
    common.parts = 0;
    if (is_quantile) common.sketch = {};
    const std::string key =
        fmt::format("{:016x}{}", common.id(), is_quantile && stream.kind == StreamKind::kPoints);
    used_.insert(key);
    StreamPlan& merged = streams_.try_emplace(key, stream).first->second;
    merged.parts |= stream.parts;
    merged.max_epsilon = std::min(merged.max_epsilon, stream.max_epsilon);
    merged.history = std::max(merged.history, stream.history);
    if (is_quantile && !(merged.sketch.alpha > 0 && merged.sketch.alpha < stream.sketch.alpha))
      merged.sketch = stream.sketch;
  }

  const Settings& settings_;
  const Dialect& dialect_;
  const HubProfiles& profiles_;
  const HubPlanning* previous_;
  const QuerySettings* query_ = nullptr;
  std::set<std::string> used_;  // The keys of the streams that the current query reads.
  std::map<std::string, StreamPlan> streams_;
  HubPlanning result_;
};

}  // namespace

std::set<std::uint64_t> HubPlanning::share(std::size_t index, std::size_t count) const {
  std::set<std::uint64_t> ids;
  for (std::size_t query = index; query < query_streams.size(); query += count) {
    ids.insert(query_streams[query].begin(), query_streams[query].end());
  }
  return ids;
}

HubPlanning plan_hub(const Settings& settings, const Dialect& dialect, const HubProfiles& profiles,
                     const HubPlanning* previous) {
  return StreamPlanner(settings, dialect, profiles, previous).plan();
}

}  // namespace sketchcar
