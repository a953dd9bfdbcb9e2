#include "optimizer/planner.h"

#include <map>
#include <numeric>

#include "precompute/leaves.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/evaluator.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr Millis kDefaultSampleRetention = 6 * kHour;
/// Shorter panes are larger than the samples that they sum up.
constexpr Millis kLeastWorthwhilePane = 15 * kMinute;
constexpr Millis kLongestPane = 16 * kDay;
constexpr Millis kRollUpFan = 4;

struct PaneDemand {
  Millis length = 0;
  Millis longest_window = 0;
  SummaryParts parts = 0;
  double alpha = 0;
  bool is_asked_for = false;
};

bool can_tabulate(const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  if (aggregate != nullptr && aggregate->op == AggregateOp::kCountValues) return false;
  if (expr.as<Subquery>() != nullptr) return false;
  return std::ranges::all_of(children(expr), [](const ExprPtr& child) { return can_tabulate(*child); });
}

class RulePlanner {
 public:
  RulePlanner(const Settings& settings, const Dialect& dialect)
      : settings_(settings),
        dialect_(dialect),
        sample_retention_(settings.storage.sample_retention.value_or(kDefaultSampleRetention)) {}

  Status add(const ExprPtr& expr, const QueryOptions& options) {
    RETURN_IF_ERROR(check_supported(*expr, dialect_));
    const std::vector<Leaf> leaves = leaves_of(*expr, options.step, dialect_);
    for (const Leaf& leaf : leaves) {
      if (!leaf.selector->metric_names()) {
        return make_error(ErrorCode::kUnsupported, "{} does not name its metrics", to_promql(*leaf.selector));
      }
    }
    for (const Leaf& leaf : leaves) {
      for (const std::string& name : leaf.selector->metric_names().value_or(std::vector<std::string>())) {
        Millis& history = histories_[name];
        history = std::max(history, settings_.storage.retention + std::max<Millis>(0, leaf.farthest));
      }
    }
    visit(expr, options, options.step, settings_.storage.retention, false);
    return {};
  }

  void finish(Plan& plan) {
    for (const auto& [name, history] : histories_) {
      MetricPlan metric{name, history, std::min(history, sample_retention_)};
      if (const auto found = panes_.find(name); found != panes_.end()) {
        const PaneDemand& demand = found->second;
        metric.panes = {{demand.length}, demand.parts, demand.alpha};
        std::vector<Millis>& lengths = metric.panes->lengths;
        while (lengths.back() * kRollUpFan * 2 <= std::min(demand.longest_window, kLongestPane)) {
          lengths.push_back(lengths.back() * kRollUpFan);
        }
        metric.prefers_panes = demand.is_asked_for;
      }
      plan.metrics.push_back(std::move(metric));
    }
    for (auto& [key, table] : tables_) plan.tables.push_back(std::move(table));
  }

 private:
  void visit(const ExprPtr& expr, const QueryOptions& options, Millis step, Millis history,
             bool is_tabulated) {
    if (const auto* subquery = expr->as<Subquery>()) {
      visit(subquery->inner, options, step_of(*subquery, dialect_),
            history + subquery->range + std::max<Millis>(0, subquery->shift.offset), false);
      return;
    }
    const std::vector<Leaf> leaves = leaves_of(*expr, step, dialect_);
    if (leaves.empty()) return;
    const auto is_exact = [&](const Leaf& leaf) {
      return !leaf.is_anchored && leaf.function != nullptr && leaf.selector->metric_names()->size() == 1 &&
             (leaf.function->from_summary != nullptr || leaf.length <= sample_retention_);
    };
    if (expr->as<Aggregate>() != nullptr && can_tabulate(*expr) && std::ranges::all_of(leaves, is_exact)) {
      TablePlan& table = tables_[fmt::format("{} {}", step, to_promql(*expr))];
      table = {expr, step, std::max(history, table.history)};
      is_tabulated = true;
    }
    const std::vector<ExprPtr> operands = children(*expr);
    const auto is_range = [](const ExprPtr& operand) { return operand->as<RangeSelector>() != nullptr; };
    if (expr->as<VectorSelector>() != nullptr || std::ranges::any_of(operands, is_range)) {
      for (const Leaf& leaf : leaves) add_panes(leaf, options, history, is_tabulated);
      return;
    }
    for (const ExprPtr& operand : operands) visit(operand, options, step, history, is_tabulated);
  }

  void add_panes(const Leaf& leaf, const QueryOptions& options, Millis history, bool is_tabulated) {
    if (leaf.function == nullptr) return;
    const bool sketches = leaf.is_quantile() && options.target.relative > 0;
    if (!sketches && leaf.function->from_summary == nullptr) return;
    const bool needs_panes = (is_tabulated ? 0 : history) + leaf.farthest > sample_retention_;
    if (!needs_panes && !options.window && leaf.length < 4 * kLeastWorthwhilePane) return;
    const Millis length =
        options.window.value_or(needs_panes ? std::gcd(leaf.grain, kDay) : kLeastWorthwhilePane);
    for (const std::string& name : leaf.selector->metric_names().value_or(std::vector<std::string>())) {
      PaneDemand& demand = panes_[name];
      demand.length = std::gcd(demand.length, length);
      demand.longest_window = std::max(demand.longest_window, leaf.length);
      demand.parts |= leaf.function->parts;
      demand.is_asked_for |= options.window.has_value();
      // Half of the target is left for what is done with the quantile afterwards.
      const double alpha = std::clamp(options.target.relative * 0.45, 1e-4, 0.05);
      if (sketches) demand.alpha = demand.alpha > 0 ? std::min(demand.alpha, alpha) : alpha;
    }
  }

  const Settings& settings_;
  const Dialect& dialect_;
  const Millis sample_retention_;
  std::map<std::string, Millis> histories_;
  std::map<std::string, PaneDemand> panes_;
  std::map<std::string, TablePlan> tables_;
};

}  // namespace

Plan make_plan(const Settings& settings, const Dialect& dialect) {
  Plan plan{.default_target = settings.defaults.target};
  RulePlanner planner(settings, dialect);
  for (const QuerySettings& query : settings.queries) {
    PlannedQuery& planned = plan.queries.emplace_back(
        PlannedQuery{.text = query.expr, .origin = query.origin, .target = query.options.target});
    const Result<ExprPtr> expr = parse_query(query.expr, dialect.version);
    if (expr.ok()) planned.expr = *expr;
    const Status status = expr.ok() ? planner.add(*expr, query.options) : Status(expr.error());
    if (!status.ok()) planned.why_forwarded = status.error();
  }
  planner.finish(plan);
  return plan;
}

}  // namespace sketchcar
