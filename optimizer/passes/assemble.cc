#include <algorithm>

#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"
#include "precompute/upkeep/replan.h"
#include "promql/model/seconds.h"

namespace sketchcar {
namespace {

/// So that at its limit the store gives up the metrics that only learned queries read first.
constexpr double kLearnedWeight = 1e-12;

std::vector<DraftTable> gather_tables(const Workload& workload, const Draft& draft) {
  std::vector<DraftTable> tables;
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t query = 0; query < draft.layouts.size(); ++query) {
    const std::optional<QueryLayout>& layout = draft.layouts[query];
    for (std::size_t node = 0; layout && node < layout->is_table.size(); ++node) {
      if (!layout->is_table[node]) continue;
      DraftTable table = table_at(workload.queries[query], *layout->candidate, node);
      if (workload.options.runs(OptimizerPass::kLiftFilters)) lift_filters(workload, table);
      const auto [position, is_new] = positions.try_emplace(table_identity(table.plan), tables.size());
      if (is_new) tables.push_back(table);
      DraftTable& held = tables[position->second];
      held.plan.history = std::max(held.plan.history, table.plan.history);
      held.plan.is_preferred |= table.plan.is_preferred;
      held.readers.emplace_back(query, node);
    }
  }
  return tables;
}

DraftMetric plan_metric(const Workload& workload, const Terms& terms, std::size_t index,
                        const std::vector<LeafClaim>& claims) {
  const MetricFacts& facts = workload.metrics[index];
  MetricPlan plan{.name = facts.name, .sample_retention = terms.sample_retention[index], .value = 0};
  if (facts.series.is_known) plan.samples_per_second = facts.series.count / to_seconds(facts.interval);
  plan.panes = choose_panes(workload, facts, claims);
  for (const auto& [query, service] : claims) {
    const QueryNode& node = query->nodes[service->node];
    const QueryOptions& options = query->settings->options;
    plan.history = std::max(plan.history, node.history + std::max<Millis>(0, node.leaf->farthest));
    plan.sample_retention = std::max(plan.sample_retention, service->sample_reach);
    plan.prefers_panes |=
        service->pane_length > 0 && (options.window || (options.family && service->alpha > 0));
    plan.value += query->worth * (query->settings->is_learned ? kLearnedWeight : 1);
  }
  plan.sample_retention = std::min(
      {plan.sample_retention, plan.history, workload.settings.storage.sample_retention.value_or(kEndOfTime)});
  const double bytes = sample_bytes(workload.options.units, facts, plan.sample_retention) +
                       (plan.panes ? pane_bytes(facts, *plan.panes, plan.history) : 0);
  return {std::move(plan), index, bytes};
}

std::vector<DraftMetric> gather_metrics(const Workload& workload, const Draft& draft) {
  std::vector<std::vector<LeafClaim>> claims(workload.metrics.size());
  for (std::size_t query = 0; query < draft.layouts.size(); ++query) {
    if (!draft.layouts[query]) continue;
    for (const LeafService& leaf : draft.layouts[query]->leaves) {
      claims[leaf.metric].push_back({&workload.queries[query], &leaf});
    }
  }
  std::vector<DraftMetric> metrics;
  for (std::size_t metric = 0; metric < claims.size(); ++metric) {
    if (!claims[metric].empty())
      metrics.push_back(plan_metric(workload, draft.terms, metric, claims[metric]));
  }
  return metrics;
}

}  // namespace

void assemble(const Workload& workload, Draft& draft) {
  draft.tables = gather_tables(workload, draft);
  if (workload.options.runs(OptimizerPass::kShareTables)) share_tables(workload, draft.tables);
  draft.metrics = gather_metrics(workload, draft);
  draft.bytes = draft.known_bytes = 0;
  const auto count = [&draft](double bytes, bool is_known) {
    draft.bytes += bytes;
    draft.known_bytes += is_known ? bytes : 0;
  };
  for (const DraftTable& table : draft.tables)
    count(table_bytes(workload.options.units, table), table.rows.is_known);
  for (const DraftMetric& metric : draft.metrics)
    count(metric.bytes, workload.metrics[metric.facts].series.is_known);
}

}  // namespace sketchcar
