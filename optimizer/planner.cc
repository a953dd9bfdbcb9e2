#include "optimizer/planner.h"

#include <algorithm>

#include "optimizer/explain/explanation.h"
#include "optimizer/passes/passes.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

Plan plan_of(const Workload& workload, const Draft& draft) {
  Plan plan{.default_target = workload.settings.defaults.target};
  for (const MetricPlan& metric : draft.metrics) {
    if (!metric.name.empty()) plan.metrics.push_back(metric);
  }
  std::ranges::sort(plan.metrics, {}, &MetricPlan::name);
  for (const DraftTable& table : draft.tables) plan.tables.push_back(table.plan);
  for (const BoundQuery& query : workload.queries) plan.queries.push_back(query.planned);
  return plan;
}

}  // namespace

Optimized optimize(const Settings& settings, const Dialect& dialect, Profiles& profiles, const Plan* previous,
                   const OptimizerOptions& options) {
  Workload workload{settings, dialect, options, profiles};
  bind_queries(workload, previous);
  for (BoundQuery& query : workload.queries) {
    if (!query.planned.why_forwarded) propose_sketches(workload, query);
  }
  const Draft draft = fit_tables(workload);

  const auto explanation = std::make_shared<const Explanation>(explain(workload, draft));
  Optimized optimized{.plan = plan_of(workload, draft), .explanation = explanation};
  const PredictedMemory& memory = explanation->memory;
  if (!workload.can_rebuild() && memory.table_bytes - memory.assumed_table_bytes > memory.table_limit_bytes) {
    optimized.warnings.emplace_back(
        "tables will outgrow their half of storage.memory_limit, but with no upstream they may be the only "
        "copy of their past; raise the limit or remove queries");
  }
  for (const ExplainedQuery& query : explanation->queries) {
    for (const std::string& warning : query.warnings) {
      optimized.warnings.push_back(
          fmt::format("{}{}{}: {}", query.origin, query.origin.empty() ? "" : ": ", query.expr, warning));
    }
  }
  return optimized;
}

Optimized optimize(const Settings& settings, const Dialect& dialect, Profiles& profiles,
                   const Plan* previous) {
  return optimize(settings, dialect, profiles, previous, OptimizerOptions());
}

Plan make_plan(const Settings& settings, const Dialect& dialect) {
  NoProfiles profiles;
  return optimize(settings, dialect, profiles).plan;
}

Result<std::shared_ptr<const Explanation>> explain_query(std::string_view query, const Settings& settings,
                                                         const Dialect& dialect, Profiles& profiles,
                                                         const Plan* running) {
  ASSIGN_OR_RETURN(const ExprPtr expr, parse_query(query, dialect.version));
  const std::string canonical = to_promql(*expr);
  const auto found = std::ranges::find_if(settings.queries, [&](const QuerySettings& configured) {
    const Result<ExprPtr> other = parse_query(configured.expr, dialect.version);
    return other.ok() && to_promql(**other) == canonical;
  });
  const auto index = static_cast<std::size_t>(found - settings.queries.begin());
  Settings widened = settings;
  if (found == settings.queries.end())
    widened.queries.push_back({.expr = std::string(query), .options = settings.defaults});

  Explanation explanation = focused_on(*optimize(widened, dialect, profiles, running).explanation, index);
  if (found == settings.queries.end()) {
    explanation.queries.front().warnings.emplace_back(
        "it is not planned; this is the plan that it would get");
  }
  return std::make_shared<const Explanation>(std::move(explanation));
}

}  // namespace sketchcar
