#include "optimizer/costs/sizes.h"

#include <algorithm>

#include "optimizer/accuracy/sizing.h"
#include "precompute/panes/pane_layout.h"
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

double record_bytes(SummaryParts parts) {
  static const auto kSizes = [] {
    std::array<double, kAllParts + 1> sizes{};
    for (SummaryParts each = 0; each <= kAllParts; ++each) {
      sizes[each] = static_cast<double>(PaneLayout({{kMinute}, each}).record_bytes());
    }
    return sizes;
  }();
  return kSizes[parts];
}

double stored_rows(const DraftTable& table) {
  if (counts_by_key(table.plan.sketch.family)) return table.plan.sketch.heavy_keys > 0 ? 1 : table.rows.count;
  if (!is_ranking(*table.plan.expr)) return table.rows.count;
  return std::max(table.rows.count, std::min(table.input_rows, kTurnover * table.rows.count));
}

}  // namespace

double sample_bytes(const UnitCosts& units, const MetricFacts& metric, Millis retention) {
  const double samples = ratio(retention + sweep_lag(retention), metric.interval);
  return metric.series.count * (units.series_bytes + samples * metric.sample_bytes);
}

double pane_bytes(const MetricFacts& metric, const PanePlan& panes, Millis history) {
  const SketchParams sketch{.family = Family::kDDSketch, .alpha = panes.sketch_alpha};
  double bytes = 0;
  for (const Millis length : panes.lengths) {
    double each = record_bytes(panes.parts);
    if (sketch.alpha > 0) {
      each += sizeof(std::uint32_t) +
              std::min(kMostPaneSketchBytes, expected_cell_bytes(sketch, ratio(length, metric.interval)));
    }
    bytes += each * (1 + ratio(history + sweep_lag(history), length));
  }
  return metric.series.count * bytes;
}

double point_bytes(const UnitCosts& units, const DraftTable& table) {
  const SketchParams& sketch = table.plan.sketch;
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

double previous_known_bytes(const Workload& workload) {
  const UnitCosts& units = workload.options.units;
  double bytes = 0;
  for (const MetricFacts& metric : workload.metrics) {
    if (metric.previous == nullptr || !metric.series.is_known) continue;
    const MetricPlan& plan = *metric.previous;
    bytes += sample_bytes(units, metric, plan.sample_retention);
    if (plan.panes) bytes += pane_bytes(metric, *plan.panes, plan.history);
  }
  std::set<const TablePlan*> counted;
  for (const BoundQuery& query : workload.queries) {
    for (std::size_t node = 0; node < query.nodes.size(); ++node) {
      for (const TablePlan* held : query.nodes[node].previous_tables) {
        if (!query.nodes[node].rows.is_known || !counted.insert(held).second) continue;
        DraftTable table = table_at(query, Candidate(), node);
        table.plan = *held;
        bytes += table_bytes(units, table);
      }
    }
  }
  return bytes;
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
  DraftTable table{.plan = {at.expr, at.step, at.history}, .rows = at.rows};
  for (const std::size_t operand : at.operands)
    table.input_rows = std::max(table.input_rows, query.nodes[operand].rows.count);
  if (const SketchChoice* sketch = at.leaf ? nullptr : candidate.sketch_at(node)) {
    table.plan.sketch = sketch->params;
    table.plan.is_preferred = query.is_pinned_to(candidate);
  }
  return table;
}

}  // namespace sketchcar
