#include "sidecar/planning/running_plan.h"

#include <unordered_map>

#include "optimizer/explain/explanation.h"
#include "precompute/upkeep/replan.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

bool keeps(const MetricPlan& before, const MetricPlan& after) {
  return after.history >= before.history && after.sample_retention >= before.sample_retention &&
         (!before.panes || after.panes == before.panes);
}

}  // namespace

std::size_t RunningPlan::predicted_bytes() const {
  return static_cast<std::size_t>(optimized.explanation->predicted_bytes);
}

std::shared_ptr<const RunningPlan> plan_at_once(std::shared_ptr<const Settings> workload,
                                                const Dialect& dialect, Statistics known,
                                                const Plan* previous) {
  Profiler profiler(std::move(known));
  Optimized optimized = optimize(*workload, dialect, profiler, previous);
  return std::make_shared<const RunningPlan>(
      RunningPlan{std::move(workload), dialect, std::move(profiler), std::move(optimized)});
}

std::optional<std::string> first_loss(const Plan& before, const Plan& after) {
  std::unordered_map<std::string_view, const MetricPlan*> metrics;
  for (const MetricPlan& metric : after.metrics) metrics.emplace(metric.name, &metric);
  for (const MetricPlan& metric : before.metrics) {
    const auto found = metrics.find(metric.name);
    if (found == metrics.end() || !keeps(metric, *found->second)) return metric.name;
  }
  std::unordered_map<std::string, Millis> histories;
  for (const TablePlan& table : after.tables) histories.emplace(table_identity(table), table.history);
  for (const TablePlan& table : before.tables) {
    const auto found = histories.find(table_identity(table));
    if (found == histories.end() || found->second < table.history) return to_promql(*table.expr);
  }
  return std::nullopt;
}

}  // namespace sketchcar
