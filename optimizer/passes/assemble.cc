#include <algorithm>

#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

/// Holds each table once, with all that its readers want of it.
class TableSet {
 public:
  void add(const DraftTable& table) {
    const auto [position, is_new] = positions_.try_emplace(table_identity(table.plan), tables_.size());
    if (is_new) return tables_.push_back(table);
    DraftTable& held = tables_[position->second];
    held.plan.history = std::max(held.plan.history, table.plan.history);
    held.plan.is_preferred |= table.plan.is_preferred;
    held.readers.insert(held.readers.end(), table.readers.begin(), table.readers.end());
  }
  std::vector<DraftTable> take() && { return std::move(tables_); }

 private:
  std::vector<DraftTable> tables_;
  std::unordered_map<std::string, std::size_t> positions_;
};

DraftTable carried_over(const Workload& workload, const BoundQuery& query, std::size_t node,
                        const TablePlan& held) {
  DraftTable table = table_at(query, Candidate(), node);
  if (table.rows.count > 0 && to_promql(*held.expr) != to_promql(*table.plan.expr)) {
    const std::optional<double> groups = workload.profiles.size(held.expr).groups;
    table.rows = {groups.value_or(table.rows.count), groups.has_value()};
  }
  table.plan = {held.expr, held.step, table.plan.history, held.sketch};
  table.must_stay = true;
  return table;
}

MetricPlan plan_metric(const MetricFacts& facts, const std::vector<LeafClaim>& claims) {
  MetricPlan plan{.name = facts.name, .history = facts.history, .panes = choose_panes(facts, claims)};
  for (const auto& [query, service] : claims) {
    const QueryOptions& options = query->settings->options;
    plan.prefers_panes |=
        service->pane_length > 0 && (options.window || (options.family && service->alpha > 0));
  }
  return plan;
}

}  // namespace

std::vector<DraftTable> tables_of(const Workload& workload, std::size_t query, const QueryLayout& layout) {
  std::vector<DraftTable> tables;
  for (std::size_t node = 0; node < layout.is_table.size(); ++node) {
    if (!layout.is_table[node]) continue;
    DraftTable& table = tables.emplace_back(table_at(workload.queries[query], *layout.candidate, node));
    table.readers.emplace_back(query, node);
    if (workload.options.runs(OptimizerPass::kLiftFilters) && !layout.lacks_room)
      lift_filters(workload, table);
  }
  return tables;
}

std::vector<DraftTable> irreplaceable_tables(const Workload& workload) {
  if (workload.can_rebuild()) return {};
  TableSet tables;
  for (const BoundQuery& query : workload.queries) {
    for (std::size_t node = 0; node < query.nodes.size(); ++node) {
      for (const TablePlan* held : query.nodes[node].previous_tables) {
        if (held->sketch.family == Family::kExact || !query.planned.target.is_exact())
          tables.add(carried_over(workload, query, node, *held));
      }
    }
  }
  return std::move(tables).take();
}

void assemble(const Workload& workload, Draft& draft) {
  TableSet tables;
  for (const DraftTable& table : irreplaceable_tables(workload)) tables.add(table);
  std::vector<std::vector<LeafClaim>> claims(workload.metrics.size());
  for (std::size_t query = 0; query < draft.layouts.size(); ++query) {
    const std::optional<QueryLayout>& layout = draft.layouts[query];
    if (!layout) continue;
    for (const DraftTable& table : tables_of(workload, query, *layout)) tables.add(table);
    for (const LeafService& leaf : layout->leaves)
      claims[leaf.metric].push_back({&workload.queries[query], &leaf});
  }
  draft.tables = std::move(tables).take();
  if (workload.options.runs(OptimizerPass::kShareTables)) share_tables(draft.tables);
  draft.metrics.clear();
  for (std::size_t metric = 0; metric < claims.size(); ++metric)
    draft.metrics.push_back(plan_metric(workload.metrics[metric], claims[metric]));
}

}  // namespace sketchcar
