#include "precompute/upkeep/replan.h"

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
  return leaf.function != nullptr && leaf.function->from_summary != nullptr &&
         panes_can_serve(metric.layout.get(), *leaf.function) && leaf.grain % metric.layout->length(0) == 0;
}

/// Builds the next catalog in two stages, so that writes and queries wait only for the second.
class Replanner {
 public:
  Replanner(State& state, const Plan& plan, const Dialect& dialect)
      : state_(state), plan_(plan), old_(state.catalog) {
    next_->dialect = dialect;
  }

  void prepare() {
    for (const MetricPlan& plan : plan_.metrics) {
      const auto found = old_->metrics_by_name.find(plan.name);
      auto metric =
          found != old_->metrics_by_name.end() ? found->second : std::make_shared<Metric>(plan.name);
      next_->metrics.push_back(metric.get());
      next_->metrics_by_name.emplace(metric->name, metric);
    }
    prepare_tables();
    next_->default_target = plan_.default_target;
    for (const PlannedQuery& query : plan_.queries) {
      if (query.expr == nullptr) continue;
      add_target(next_->targets_by_text, to_promql(*query.expr), query.target);
      add_target(next_->targets_by_shape, query_shape(*query.expr), query.target);
    }
  }

  void commit() {
    const std::lock_guard no_writes(state_.keys.mutex);
    const std::lock_guard lock(state_.mutex);
    for (Metric* metric : old_->metrics) {
      if (next_->find(metric->name) == nullptr) retire(*metric);
    }
    for (const auto& table : retired_tables_) table->progress = {};
    for (std::size_t i = 0; i < plan_.metrics.size(); ++i) adopt(*next_->metrics[i], plan_.metrics[i]);
    for (std::size_t i = 0; i < table_plans_.size(); ++i) link(*next_->tables[i], *table_plans_[i]);
    state_.catalog = next_;
    ++state_.revision;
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
    for (const TablePlan& plan : plan_.tables) by_size.emplace(node_count(*plan.expr), &plan);
    for (const auto& [size, plan] : by_size) {
      auto kept = reusable.extract(table_identity(*plan));
      next_->tables.push_back(kept ? std::move(kept.mapped()) : std::make_shared<Table>(*plan));
      if (plan->stream == 0)
        next_->tables_by_key[table_key(*plan->expr)].push_back(next_->tables.back().get());
      table_plans_.push_back(plan);
    }
    for (const auto& [identity, table] : reusable) retired_tables_.push_back(table);
  }

  void retire(Metric& metric) {
    state_.exclude(metric);
    metric.dependents.clear();
    const Selection selection = metric.series.all();
    for (Series* series : selection.series) state_.keys.remove(*series);
  }

  void adopt(Metric& metric, const MetricPlan& plan) {
    if (metric.plan.panes != plan.panes) {
      metric.layout = plan.panes ? std::make_shared<PaneLayout>(*plan.panes) : nullptr;
      metric.panes.assign(plan.panes ? plan.panes->lengths.size() : 0, Progress());
      metric.swept_at = kStartOfTime;
      ++metric.drops;
      ++metric.gains;
    }
    if (plan.history > metric.plan.history) metric.oldest_wanted = kStartOfTime;
    metric.plan = plan;
    metric.dependents.clear();
    if (old_->find(metric.name) != nullptr) return;
    state_.admit(metric);
    if (const auto found = state_.unfaithful_metrics.find(metric.name);
        found != state_.unfaithful_metrics.end()) {
      metric.exclusion.unfaithful_for = found->second;
      state_.exclude(metric);
    }
  }

  void link(Table& table, const TablePlan& plan) {
    table.history = plan.history;
    table.is_preferred = plan.is_preferred;
    table.metrics.clear();
    for (const Leaf& leaf : leaves_of(*plan.expr, plan.step, next_->dialect)) {
      table.lead = std::max(table.lead, -leaf.nearest);
      for (const std::string& name : leaf.selector->metric_names().value_or(std::vector<std::string>())) {
        Metric* metric = next_->find(name);
        if (metric == nullptr) continue;
        table.metrics.push_back(metric);
        metric->dependents.push_back(
            {&table, leaf.nearest, leaf.farthest, plan.stream != 0 || !panes_serve_exactly(*metric, leaf)});
      }
    }
  }

  State& state_;
  const Plan& plan_;
  const std::shared_ptr<const Catalog> old_;
  const std::shared_ptr<Catalog> next_ = std::make_shared<Catalog>();
  std::vector<const TablePlan*> table_plans_;  // In the order of next_->tables.
  std::vector<std::shared_ptr<Table>> retired_tables_;
};

}  // namespace

std::string table_identity(const TablePlan& plan) {
  if (plan.stream != 0) return fmt::format("stream {:016x}", plan.stream);
  const SketchParams& sketch = plan.sketch;
  return fmt::format("{} every {} ms as {}({}, {}, {}, {}, {}, {}, {}, {})", to_promql(*plan.expr), plan.step,
                     name_of(sketch.family), sketch.alpha, sketch.k, sketch.precision, sketch.width,
                     sketch.depth, sketch.heavy_keys, sketch.delta, sketch.seed);
}

void replan(State& state, const Plan& plan, const Dialect& dialect) {
  const std::lock_guard no_upkeep(state.upkeep_mutex);
  Replanner replanner(state, plan, dialect);
  replanner.prepare();
  replanner.commit();
}

}  // namespace sketchcar
