#include "optimizer/costs/sizes.h"

#include <algorithm>

#include "optimizer/accuracy/sizing.h"
#include "precompute/sketches/bounds.h"
#include "precompute/tables/block_rows.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

constexpr Millis kLongestPane = 16 * kDay;
constexpr Millis kRollUpFan = 4;
/// One series' values span far less than a group's.
constexpr double kMostPaneSketchBytes = 400;
/// Over a table's history, about this many series pass through each place of a topk.
constexpr double kTurnover = 4;

/// Old state goes in sweeps, so on average this much more is held than is wanted.
Millis sweep_lag(Millis retention) { return std::clamp(retention / 8, 5 * kMinute, kHour) / 2; }

double stored_rows(const DraftTable& table) {
  if (counts_by_key(table.plan.sketch.family)) return table.plan.sketch.heavy_keys > 0 ? 1 : table.rows.count;
  if (!is_ranking(*table.plan.expr)) return table.rows.count * table.width;
  return std::max(table.rows.count, std::min(table.input_rows, kTurnover * table.rows.count));
}

}  // namespace

double pane_bytes(const UnitCosts& units, const MetricFacts& metric, const PanePlan& panes) {
  const SketchParams sketch{.family = Family::kDDSketch, .alpha = panes.sketch_alpha};
  double bytes = 0;
  for (const Millis length : panes.lengths) {
    double each = units.pane_bytes;
    if (sketch.alpha > 0) {
      each += sizeof(std::uint32_t) +
              std::min(kMostPaneSketchBytes, expected_cell_bytes(sketch, ratio(length, metric.interval)));
    }
    bytes += each * (1 + ratio(metric.history, length));
  }
  return metric.series.count * bytes;
}

double point_bytes(const UnitCosts& units, const DraftTable& table) {
  const SketchParams& sketch = table.plan.sketch;
  if (table.rows.count == 0) return 0;
  if (sketch.family == Family::kExact) {
    const bool is_steady = aggregates_with(*table.plan.expr, AggregateOp::kCount, AggregateOp::kGroup);
    return stored_rows(table) * (is_steady ? units.steady_cell_bytes : units.cell_bytes);
  }
  if (counts_by_key(sketch.family))
    return expected_cell_bytes(sketch, sketch.heavy_keys > 0 ? table.input_rows : table.rows.count);
  return table.rows.count * expected_cell_bytes(sketch, table.input_rows / table.rows.count);
}

double table_bytes(const UnitCosts& units, const DraftTable& table) {
  const double points =
      ratio(table.plan.history + sweep_lag(table.plan.history), table.plan.step) + kBlockPoints;
  return points * point_bytes(units, table) + stored_rows(table) * units.row_bytes;
}

std::vector<Millis> pane_levels(Millis finest, Millis longest_window) {
  std::vector<Millis> lengths{finest};
  // A window that holds only a few panes of a level reads the level below as quickly.
  constexpr Millis kLeastInWindow = 4;
  while (lengths.back() * kRollUpFan <= std::min(longest_window / kLeastInWindow, kLongestPane / 2))
    lengths.push_back(lengths.back() * kRollUpFan);
  return lengths;
}

DraftTable table_at(const BoundQuery& query, const Candidate& candidate, std::size_t node) {
  const QueryNode& at = query.nodes[node];
  DraftTable table{.plan = {at.expr, at.step, at.history}, .rows = at.rows, .width = at.width};
  for (const std::size_t operand : at.operands)
    table.input_rows = std::max(table.input_rows, query.nodes[operand].rows.count);
  if (const SketchChoice* sketch = at.leaf ? nullptr : candidate.sketch_at(node)) {
    table.plan.sketch = sketch->params;
    table.plan.is_preferred = query.is_pinned_to(candidate);
  }
  return table;
}

}  // namespace sketchcar
