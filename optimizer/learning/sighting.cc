#include "optimizer/learning/sighting.h"

#include <numeric>
#include <set>

#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "promql/eval/evaluator.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxTextBytes = std::size_t{32} << 10;

// A dashboard in a zone such as +05:30 asks at a fixed offset from the multiples of its step.
// A grid finer than the default one spans so little time that samples serve it well.
Millis grid_step(const Grid& grid, Millis default_step) {
  const Millis step = grid.count > 1 ? std::gcd(grid.start, grid.step) : 0;
  return step >= default_step ? step : 0;
}

std::string variant_of(const std::vector<Leaf>& leaves, Millis step) {
  std::string variant = std::to_string(step);
  for (const Leaf& leaf : leaves) {
    variant += fmt::format(";{},{},{}", leaf.length, leaf.nearest, leaf.farthest);
    std::set<std::string_view> filtered;
    for (const Matcher& matcher : leaf.selector->matchers) filtered.insert(matcher.name());
    filtered.erase(kNameLabel);
    for (const std::string_view label : filtered) variant.append(",").append(label);
  }
  return variant;
}

}  // namespace

std::optional<Sighting> sighting_of(const AnsweredQuery& query, const Settings& settings,
                                    const Dialect& dialect, Millis now) {
  if (query.expr->type == ValueType::kMatrix || !check_supported(*query.expr, dialect).ok())
    return std::nullopt;

  Sighting sighting{.step = grid_step(query.grid, settings.defaults.step)};
  const std::vector<Leaf> leaves = leaves_of(*query.expr, settings.defaults.step, dialect);
  for (const Leaf& leaf : leaves) {
    const std::optional<std::vector<std::string>> names = leaf.selector->metric_names();
    if (!names || leaf.farthest > settings.learn.max_lookback) return std::nullopt;
    sighting.metrics.insert(sighting.metrics.end(), names->begin(), names->end());
  }
  sighting.text = to_promql(*query.expr);
  if (sighting.metrics.empty() || sighting.text.size() > kMaxTextBytes) return std::nullopt;

  sighting.shape = query_shape(*query.expr);
  sighting.variant = variant_of(leaves, sighting.step);
  const Grid reached = query.grid.within({now - settings.storage.planned_history(), kEndOfTime});
  if (query.took_ms && reached.count > 0)
    sighting.cost_ms =
        *query.took_ms * static_cast<double>(reached.count) / static_cast<double>(query.grid.count);
  return sighting;
}

}  // namespace sketchcar
