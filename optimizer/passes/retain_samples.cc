// Only samples answer what nobody planned: other times, windows, filters and joins.

#include <algorithm>
#include <numeric>

#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"

namespace sketchcar {
namespace {

constexpr Millis kDefaultRetention = 6 * kHour;
constexpr Millis kShortestRetention = 15 * kMinute;
/// Retention is lengthened while this share of the budget holds it, but kept while the whole does.
constexpr double kComfortableShare = 0.7;
constexpr double kSmallShare = 0.01;

/// A guess at a metric's size never shortens or lengthens anything.
double known_bytes(const Workload& workload, std::size_t index, Millis retention) {
  const MetricFacts& metric = workload.metrics[index];
  return metric.series.is_known
             ? sample_bytes(workload.options.units, metric, std::min(retention, metric.history))
             : 0;
}

double total_bytes(const Workload& workload, Millis retention) {
  double total = 0;
  for (std::size_t i = 0; i < workload.metrics.size(); ++i) total += known_bytes(workload, i, retention);
  return total;
}

/// Gives whole histories, the smallest first.
void lengthen(const Workload& workload, double budget_bytes, double spent, std::vector<Millis>& retention) {
  const Millis cap = workload.settings.storage.sample_retention.value_or(kEndOfTime);
  const auto extra = [&](std::size_t i) {
    return known_bytes(workload, i, cap) - known_bytes(workload, i, retention[i]);
  };
  std::vector<std::size_t> order(retention.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, extra);
  for (const std::size_t i : order) {
    const MetricFacts& metric = workload.metrics[i];
    const Millis whole = std::min(cap, metric.history);
    const bool was_whole = metric.previous != nullptr &&
                           metric.previous->sample_retention >= std::min(cap, metric.previous->history);
    const bool is_small = extra(i) <= kSmallShare * budget_bytes;
    const double room = budget_bytes * (was_whole || is_small ? 1 : kComfortableShare);
    if (!metric.series.is_known || spent + extra(i) > room) continue;
    spent += extra(i);
    retention[i] = whole;
  }
}

}  // namespace

std::vector<Millis> retain_samples(const Workload& workload, double budget_bytes) {
  const bool is_on = workload.options.runs(OptimizerPass::kRetainSamples);
  const Millis usual = workload.settings.storage.sample_retention.value_or(kDefaultRetention);
  Millis common = usual;
  while (is_on && common > kShortestRetention && total_bytes(workload, common) > budget_bytes) {
    common = std::max(kShortestRetention, floor_to(common / 2, kShortestRetention));
  }
  std::vector<Millis> retention;
  retention.reserve(workload.metrics.size());
  for (const MetricFacts& metric : workload.metrics) {
    retention.push_back(std::min(metric.history, metric.series.is_known ? common : usual));
  }
  if (is_on) lengthen(workload, budget_bytes, total_bytes(workload, common), retention);
  return retention;
}

}  // namespace sketchcar
