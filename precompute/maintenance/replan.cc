#include "precompute/maintenance/replan.h"

#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "precompute/reading/metric_read.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

std::size_t node_count(const Expr& expr) {
  std::size_t count = 1;
  for (const ExprPtr& child : children(expr)) count += node_count(*child);
  return count;
}

/// Where queries that look alike differ in their targets, the strictest holds.
void add_target(std::unordered_map<std::string, AccuracyTarget>& targets, const std::string& key,
                const AccuracyTarget& target) {
  AccuracyTarget& held = targets.try_emplace(key, target).first->second;
  held = {std::min(held.relative, target.relative), std::min(held.rank, target.rank),
          std::min(held.delta, target.delta)};
}

bool panes_serve_exactly(const Metric& metric, const Leaf& leaf) {
  return metric.plan && metric.plan->panes && leaf.function != nullptr &&
         leaf.function->from_summary != nullptr && panes_can_serve(metric.layout.get(), *leaf.function) &&
         leaf.grain % metric.layout->length(0) == 0;
}

/// A late sample could not find a table over metrics that it does not name.
bool names_its_metrics(const TablePlan& plan, const Dialect& dialect) {
  return std::ranges::all_of(leaves_of(*plan.expr, plan.step, dialect),
                             [](const Leaf& leaf) { return leaf.selector->metric_names().has_value(); });
}

/// Makes the next plan in two stages, so that writes and queries wait only for the second.
class Replanner {
 public:
  Replanner(Catalog& catalog, const Plan& plan, const Dialect& dialect)
      : catalog_(catalog), plan_(plan), old_(catalog.current_plan()) {
    next_->dialect = dialect;
  }

  void prepare() {
    prepare_tables();
    next_->default_target = plan_.default_target;
    for (const PlannedQuery& query : plan_.queries) {
      if (query.expr == nullptr) continue;
      add_target(next_->targets_by_text, to_promql(*query.expr), query.target);
      add_target(next_->targets_by_shape, query_shape(*query.expr), query.target);
    }
  }

  void commit() {
    const std::lock_guard lock(catalog_.mutex);
    for (const auto& [name, metric] : catalog_.metrics) {
      metric->plan.reset();
      metric->dependents.clear();
    }
    for (const auto& table : retired_tables_) table->progress = {};
    for (const MetricPlan& plan : plan_.metrics) {
      if (Metric* metric = plan.name.empty() ? nullptr : catalog_.find_or_add(plan.name))
        adopt(*metric, plan);
    }
    for (const auto& [name, metric] : catalog_.metrics) {
      if (!(metric->plan && metric->plan->panes) && !are_panes_irreplaceable(catalog_, *metric))
        set_layout(*metric, nullptr);
    }
    for (std::size_t i = 0; i < table_plans_.size(); ++i) link(*next_->tables[i], *table_plans_[i]);
    catalog_.plan = next_;
    ++catalog_.revision;
    ++catalog_.stored_revision;
  }

 private:
  void prepare_tables() {
    std::unordered_map<std::string, std::shared_ptr<Table>> reusable;
    for (const auto& table : old_->tables) {
      if (old_->dialect == next_->dialect) {
        reusable.emplace(table_identity(table->plan), table);
      } else {
        retired_tables_.push_back(table);
      }
    }
    std::multimap<std::size_t, const TablePlan*> by_size;
    for (const TablePlan& plan : plan_.tables) {
      if (names_its_metrics(plan, next_->dialect)) by_size.emplace(node_count(*plan.expr), &plan);
    }
    for (const auto& [size, plan] : by_size) {
      auto kept = reusable.extract(table_identity(*plan));
      next_->tables.push_back(kept ? std::move(kept.mapped()) : std::make_shared<Table>(*plan));
      next_->tables_by_key[table_key(*plan->expr)].push_back(next_->tables.back().get());
      table_plans_.push_back(plan);
    }
    for (const auto& [identity, table] : reusable) retired_tables_.push_back(table);
  }

  void set_layout(Metric& metric, std::shared_ptr<const PaneLayout> layout) {
    catalog_.hide(metric.panes, kAllTime);
    metric.layout = std::move(layout);
  }

  void adopt(Metric& metric, const MetricPlan& plan) {
    if (plan.panes && (!metric.layout || metric.layout->plan() != *plan.panes))
      set_layout(metric, std::make_shared<PaneLayout>(*plan.panes));
    metric.plan = plan;
    metric.oldest_wanted = kStartOfTime;  // Until maintenance has seen the plan.
  }

  void link(Table& table, const TablePlan& plan) {
    table.history = plan.history;
    table.is_preferred = plan.is_preferred;
    table.metrics.clear();
    for (const Leaf& leaf : leaves_of(*plan.expr, plan.step, next_->dialect)) {
      table.lead = std::max(table.lead, -leaf.nearest);
      for (const std::string& name : leaf.selector->metric_names().value_or(std::vector<std::string>())) {
        Metric* metric = catalog_.find_or_add(name);
        if (metric == nullptr) {
          table.progress = {.failed = TimeSet(kAllTime)};
          continue;
        }
        table.metrics.push_back(metric->shared_from_this());
        metric->dependents.push_back(
            {&table, leaf.nearest, leaf.farthest, !panes_serve_exactly(*metric, leaf)});
      }
    }
  }

  Catalog& catalog_;
  const Plan& plan_;
  const std::shared_ptr<const PlanInForce> old_;
  const std::shared_ptr<PlanInForce> next_ = std::make_shared<PlanInForce>();
  std::vector<const TablePlan*> table_plans_;  // In the order of next_->tables.
  std::vector<std::shared_ptr<Table>> retired_tables_;
};

}  // namespace

bool are_panes_irreplaceable(const Catalog& catalog, const Metric& metric) {
  return !catalog.options.has_upstream && !metric.pane_times().without(metric.held).empty();
}

void replan(Catalog& catalog, const Plan& plan, const Dialect& dialect) {
  const std::lock_guard no_maintenance(catalog.maintaining);
  Replanner replanner(catalog, plan, dialect);
  replanner.prepare();
  replanner.commit();
}

}  // namespace sketchcar
