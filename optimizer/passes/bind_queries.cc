#include <algorithm>
#include <cmath>

#include "config/workload/variable_filter.h"
#include "optimizer/costs/leaf_cost.h"
#include "optimizer/passes/passes.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/collisions.h"
#include "promql/eval/evaluator.h"
#include "promql/functions/native/mixed_windows.h"
#include "promql/parser/inspect.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

constexpr double kAssumedSeries = 1000;
constexpr Millis kAssumedInterval = 15 * kSecond;
constexpr double kAssumedGroupSize = 10;
constexpr double kAssumedBuckets = 10;
/// An alert's condition usually passes nothing when it is profiled.
constexpr double kFewestPassing = 10;

bool is_read_by(const Expr& operand, const Expr& user) {
  return operand.as<RangeSelector>() != nullptr ||
         (operand.as<VectorSelector>() != nullptr && calls(user, "timestamp"));
}

bool depends_on_request(const Expr& expr) {
  if (const auto* call = expr.as<Call>()) return call->function.starts_with("sort");
  const auto* aggregate = expr.as<Aggregate>();
  return aggregate != nullptr && aggregate->op == AggregateOp::kCountValues;
}

/// Whether Prometheus's answer is an error or not depending on which series the request's whole range holds.
/// A table would join them. With no upstream that is the better answer, as the evaluator also finds.
bool may_be_rejected(const Expr& expr, const Workload& workload) {
  return workload.settings.upstream && collision_risk(expr, workload.dialect) == CollisionRisk::kRelabeling;
}

bool is_filter(const Binary& binary) { return is_comparison(binary.op) && !binary.returns_bool; }

bool gives_floats(const Expr& expr) {
  if (const auto* call = expr.as<Call>()) return call->function.starts_with("histogram_");
  return expr.as<Aggregate>() != nullptr && !aggregates_with(expr, AggregateOp::kSum, AggregateOp::kAvg);
}

bool has_hints(const Hints& hints) { return hints.groups || hints.l1 || hints.l2 || hints.smallest; }

class Binder {
 public:
  Binder(Workload& workload, const Plan* previous)
      : workload_(workload), forwarding_(workload.profiles.forwarding()) {
    if (previous == nullptr) return;
    for (const TablePlan& table : previous->tables)
      workload.previous_tables[table_key(*table.expr)].push_back(&table);
    for (const MetricPlan& metric : previous->metrics) {
      if (metric.panes) previous_panes_.emplace(metric.name, &*metric.panes);
    }
  }

  /// Fails if no part of the query can be answered locally.
  Status bind(BoundQuery& query) {
    query_ = &query;
    ASSIGN_OR_RETURN(query.planned.expr, parse_query(query.planned.text, workload_.dialect.version));
    RETURN_IF_ERROR(check_supported(*query.planned.expr, workload_.dialect));
    add(query.planned.expr, {query.settings->options.step, workload_.settings.storage.planned_history(),
                             false, !query.settings->is_instant});
    std::string why = forwarding_.why_all;
    for (const QueryNode& node : query.nodes) {
      if (!node.leaf) continue;
      const auto forwarded = std::ranges::find_if(node.metrics, [this](std::size_t metric) {
        return !workload_.metrics[metric].why_forwarded.empty();
      });
      if (forwarded == node.metrics.end()) return {};
      if (why.empty()) why = workload_.metrics[*forwarded].why_forwarded;
    }
    return why.empty() ? Status() : Error{ErrorCode::kNotCovered, why};
  }

 private:
  struct Scope {
    Millis step;
    Millis history;
    bool is_anchored;
    bool is_on_grid;
  };

  std::size_t add(const ExprPtr& written, Scope scope) {
    const ExprPtr wider = over_all_values(*written);
    const ExprPtr& expr = wider != nullptr ? wider : written;
    QueryNode node{.expr = expr,
                   .step = scope.step,
                   .history = scope.history,
                   .is_lifted = wider != nullptr,
                   .is_on_grid = scope.is_on_grid};
    if (const auto* subquery = expr->as<Subquery>()) {
      scope = {step_of(*subquery, workload_.dialect),
               scope.history + subquery->range + std::max<Millis>(0, subquery->shift.offset),
               scope.is_anchored || subquery->shift.anchor != TimeShift::Anchor::kNone, true};
    }
    node.is_reproducible =
        !scope.is_anchored && !depends_on_request(*expr) && !may_be_rejected(*expr, workload_);
    const Selector* selector = selector_of(*expr);
    for (const ExprPtr& operand : children(*expr)) {
      if (is_read_by(*operand, *expr)) {
        selector = selector_of(*operand);
      } else {
        node.operands.push_back(add(operand, scope));
      }
    }
    if (selector != nullptr) add_leaf(node, *selector);
    inherit(node);
    node.rows = rows_of(node);
    if (node.can_be_table()) node.previous_tables = workload_.previous_tables_for(*expr, node.step);
    query_->nodes.push_back(std::move(node));
    return query_->nodes.size() - 1;
  }

  void add_leaf(QueryNode& node, const Selector& selector) {
    for (const Leaf& leaf : leaves_of(*node.expr, node.step, workload_.dialect)) {
      if (leaf.selector == &selector) node.leaf = leaf;
    }
    for (const std::string& name : selector.metric_names().value_or(std::vector<std::string>(1))) {
      node.metrics.push_back(position_of(name));
      MetricFacts& metric = workload_.metrics[node.metrics.back()];
      metric.history = std::max(metric.history, node.history + std::max<Millis>(0, node.leaf->farthest));
      metric.must_keep_panes |= !workload_.can_rebuild() && metric.previous_panes != nullptr &&
                                can_serve(*metric.previous_panes, *node.leaf);
      node.is_reproducible &= metric.is_plannable();
      if (metric.has_histograms && node.leaf->function != nullptr && gives_histograms(*node.leaf->function))
        node.width = kHistogramWidth;
    }
    node.reads_series = true;
    node.has_variable = std::ranges::any_of(selector.matchers, is_variable_filter);
    node.is_reproducible &=
        !node.leaf->is_anchored && node.leaf->function != nullptr && node.metrics.size() == 1;
    node.selected = selected_by(node, selector);
  }

  Cardinality selected_by(const QueryNode& node, const Selector& selector) {
    Cardinality series{.count = 0};
    for (const std::size_t metric : node.metrics) {
      series.count += workload_.metrics[metric].series.count;
      series.is_known &= workload_.metrics[metric].series.is_known;
    }
    const Hints& hints = query_->settings->hints;
    if (series.count == 0 && has_hints(hints)) series = {kAssumedSeries, false};
    if (!series.is_known) return {std::max(series.count, hints.groups.value_or(0)), false};
    if (series.count == 0 || selector.matchers.size() == 1 || node.has_variable || !node.is_reproducible)
      return series;
    const std::optional<double> matched = workload_.profiles.size(make_expr(VectorSelector{selector})).groups;
    if (!matched || (*matched == 0 && has_hints(hints))) return series;
    // Where samples are capped, a series that comes later needs its state to be waiting.
    return {std::min(series.count, std::max(1.0, *matched))};
  }

  void inherit(QueryNode& node) {
    for (const std::size_t index : node.operands) {
      QueryNode& operand = query_->nodes[index];
      operand.parent = query_->nodes.size();
      node.reads_series |= operand.reads_series;
      node.is_reproducible &= operand.is_reproducible;
      node.has_variable |= operand.has_variable || operand.is_lifted;
      node.is_aggregated |= operand.is_aggregated;
      if (!gives_floats(*node.expr)) node.width = std::max(node.width, operand.width);
    }
    if (node.expr->as<Aggregate>() == nullptr) return;
    node.is_first_aggregation = !node.is_aggregated;
    node.is_aggregated = true;
  }

  std::size_t position_of(const std::string& name) {
    const auto [found, is_new] = positions_.try_emplace(name, workload_.metrics.size());
    if (!is_new) return found->second;
    MetricFacts& metric = workload_.metrics.emplace_back(MetricFacts{name, why_forwarded(name)});
    const MetricProfile profile = metric.is_plannable() ? workload_.profiles.metric(name) : MetricProfile();
    metric.series = {profile.series.value_or(kAssumedSeries), profile.series.has_value()};
    metric.has_histograms = profile.has_histograms;
    if (!metric.why_forwarded.empty()) metric.series = {0};
    const Millis interval = profile.scrape_interval.value_or(0);
    metric.interval = interval > 0 ? interval : kAssumedInterval;
    if (const auto panes = previous_panes_.find(name); panes != previous_panes_.end())
      metric.previous_panes = panes->second;
    return found->second;
  }

  std::string why_forwarded(const std::string& metric) const {
    if (!forwarding_.why_all.empty()) return forwarding_.why_all;
    if (metric.empty()) return forwarding_.why_unnamed;
    const auto found = forwarding_.by_metric.find(metric);
    return found != forwarding_.by_metric.end() ? fmt::format("{}: {}", metric, found->second) : "";
  }

  Cardinality rows_of(const QueryNode& node) {
    if (node.expr->type == ValueType::kScalar || !node.reads_series) return {};
    Cardinality rows = node.leaf ? node.selected : Cardinality{0};
    for (const std::size_t index : node.operands) {
      const QueryNode& operand = query_->nodes[index];
      if (!operand.reads_series) continue;
      rows.count = std::max(rows.count, operand.rows.count);
      rows.is_known &= operand.rows.is_known;
    }
    if (rows.count == 0) return rows;
    if (const auto* aggregate = node.expr->as<Aggregate>()) return groups_of(node, *aggregate, rows);
    if (const auto* binary = node.expr->as<Binary>();
        binary != nullptr && is_filter(*binary) && node.is_reproducible) {
      const std::optional<double> passing = workload_.profiles.size(node.expr).groups;
      if (passing) return {std::min(rows.count, std::max(*passing, kFewestPassing)), rows.is_known};
    }
    if (const auto* call = node.expr->as<Call>()) {
      if (call->function.starts_with("absent")) return {};
      if (call->function == "histogram_quantile" && query_->nodes[node.operands.back()].width == 1)
        rows.count = std::ceil(rows.count / kAssumedBuckets);
    }
    return rows;
  }

  Cardinality groups_of(const QueryNode& node, const Aggregate& aggregate, Cardinality input) {
    const bool selects = is_ranking(*node.expr);
    const bool has_groups = aggregate.grouping.without || !aggregate.grouping.labels.empty();
    const auto* k = selects ? aggregate.parameter->as<NumberLiteral>() : nullptr;
    if (!has_groups && k != nullptr && k->value >= 1) return {std::min(input.count, k->value)};
    if (!has_groups && !selects) return {};
    if (!node.is_reproducible) return {input.count, false};
    const std::optional<double> measured = workload_.profiles.size(node.expr).groups;
    const std::optional<double> hinted =
        node.is_first_aggregation ? query_->settings->hints.groups : std::nullopt;
    if (hinted && measured.value_or(0) == 0) return {std::max(1.0, *hinted)};
    if (measured) return {std::max(1.0, *measured)};
    return {std::ceil(input.count / kAssumedGroupSize), false};
  }

  Workload& workload_;
  const Forwarding forwarding_;
  std::unordered_map<std::string, const PanePlan*> previous_panes_;
  BoundQuery* query_ = nullptr;
  std::unordered_map<std::string, std::size_t> positions_;
};

}  // namespace

std::vector<const TablePlan*> Workload::previous_tables_for(const Expr& expr, Millis step) const {
  std::vector<const TablePlan*> tables;
  const auto found = previous_tables.empty() ? previous_tables.end() : previous_tables.find(table_key(expr));
  if (found == previous_tables.end()) return tables;
  for (const TablePlan* table : found->second) {
    if (step % table->step == 0 && view_of(*table, expr)) tables.push_back(table);
  }
  return tables;
}

void bind_queries(Workload& workload, const Plan* previous) {
  Binder binder(workload, previous);
  for (const QuerySettings& settings : workload.settings.queries) {
    BoundQuery& query = workload.queries.emplace_back();
    query.settings = &settings;
    query.planned = {.text = settings.expr, .origin = settings.origin, .target = settings.options.target};
    if (const Status status = binder.bind(query); !status.ok()) {
      query.planned.why_forwarded = status.error();
      query.nodes.clear();
    }
  }
}

}  // namespace sketchcar
