#include "sidecar/planning/running_plan.h"

#include "optimizer/explain/explanation.h"
#include "optimizer/profiling/probes.h"
#include "promql/parser/parser.h"

namespace sketchcar {

std::size_t RunningPlan::predicted_bytes() const {
  return static_cast<std::size_t>(optimized.explanation->memory.total_bytes());
}

std::shared_ptr<const RunningPlan> plan_at_once(std::shared_ptr<const Settings> workload,
                                                const Dialect& dialect, Statistics known,
                                                const Plan* previous) {
  // With no upstream a table is there to stay, so none is built on a guess if its samples will wait for it.
  if (!workload->upstream && !workload->storage.sample_retention.get()) {
    for (const std::string& metric : metrics_named(*workload, dialect))
      known.metrics.try_emplace(metric, MetricProfile{.series = 0});
  }
  Profiler profiler(std::move(known));
  Optimized optimized = optimize(*workload, dialect, profiler, previous);
  return std::make_shared<const RunningPlan>(
      RunningPlan{std::move(workload), dialect, std::move(profiler), std::move(optimized)});
}

std::vector<std::string> metrics_named(const Settings& workload, const Dialect& dialect) {
  std::set<std::string> metrics;
  for (const QuerySettings& query : workload.queries) {
    if (const Result<ExprPtr> expr = parse_query(query.expr, dialect.version); expr.ok())
      metrics.merge(metrics_of(**expr));
  }
  return {metrics.begin(), metrics.end()};
}

}  // namespace sketchcar
