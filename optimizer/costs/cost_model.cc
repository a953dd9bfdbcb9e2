#include "optimizer/costs/cost_model.h"

#include <algorithm>

#include "optimizer/costs/leaf_cost.h"
#include "optimizer/costs/sizes.h"

namespace sketchcar {
namespace {

constexpr double kPanelPoints = 360;
/// For each run as planned, how often a query is taken to be asked in these other ways.
constexpr double kVariantShare = 0.1;
constexpr double kInstantShare = 1;
constexpr double kFewestRunsPerMinute = 1e-6;
/// New state must save this share of a run, and this much time.
constexpr double kLeastSavedShare = 0.4;
constexpr double kLeastSavedNs = 250'000;

bool ranks_values(const Expr& expr) {
  if (const auto* call = expr.as<Call>()) return call->function.find("quantile") != std::string::npos;
  const auto* aggregate = expr.as<Aggregate>();
  return aggregate != nullptr && aggregate->op == AggregateOp::kQuantile;
}

/// Follows each kind of evaluation down the query until a table stops it.
class LayoutCosting {
 public:
  LayoutCosting(const Workload& workload, const BoundQuery& query, QueryLayout& layout)
      : workload_(workload), units_(workload.options.units), query_(query), layout_(layout) {}

  void run() {
    const QueryNode& root = query_.nodes.back();
    const double rate = runs_per_second(query_);
    const double points = root.is_on_grid ? std::clamp(ratio(root.history, root.step), 1.0, kPanelPoints) : 1;
    const Demand demand{.panel = {rate, points, root.is_on_grid},
                        .variant = {rate * kVariantShare, points, root.is_on_grid},
                        .instant = {rate * kInstantShare, 1, false},
                        .reach = root.history};
    charge(demand, [&](const Reads& reads) {
      return units_.request_ns + root.rows.count * reads.points * units_.write_value_ns;
    });
    visit(query_.nodes.size() - 1, demand);
  }

 private:
  template <typename TimeOf>
  void charge(const Demand& demand, TimeOf time_of) {
    const ReadTimes times = ReadTimes::of(demand, time_of);
    const Cost cost = times.cost(demand);
    layout_.cost += cost;
    layout_.score += cost.total(workload_.options.prices);
    layout_.latency_ns += times.panel;
  }

  void visit(std::size_t index, Demand demand) {
    const QueryNode& node = query_.nodes[index];
    if (!node.reads_series) return;
    if (layout_.is_table[index]) demand = past_table(index, demand);
    for (const std::size_t metric : node.metrics)
      serve_leaf(workload_, query_, index, metric, demand, layout_);
    if (const auto* subquery = node.expr->as<Subquery>()) demand = inside(node, *subquery, demand);
    for (const std::size_t operand : node.operands) {
      const QueryNode& input = query_.nodes[operand];
      const auto* window = input.expr->as<Subquery>();
      const double first = window != nullptr ? ratio(window->range, step_of(*window, workload_.dialect)) : 1;
      const double value_ns = ranks_values(*node.expr) ? units_.rank_value_ns : units_.operate_ns;
      charge(demand, [&](const Reads& reads) {
        return input.rows.count * input.width * (first + reads.points - 1) * value_ns;
      });
      visit(operand, demand);
    }
  }

  /// Charges for the table at `index`, and returns the evaluations that it does not serve.
  Demand past_table(std::size_t index, const Demand& demand) {
    const QueryNode& node = query_.nodes[index];
    const DraftTable table = table_at(query_, *layout_.candidate, index);
    const SketchParams& sketch = table.plan.sketch;
    const bool is_exact = sketch.family == Family::kExact;
    const double point_ns = read_ns(table);
    Demand served = demand;
    Demand rest = demand;
    rest.panel.per_second = 0;
    // Only these sketches answer for another k, threshold or quantile.
    const bool serves_variants = sketch.heavy_keys > 0 || (!is_exact && ranks_values(*node.expr));
    (node.is_first_aggregation || !node.is_aggregated || serves_variants ? rest : served).variant.per_second =
        0;
    (demand.instant.is_on_grid ? rest : served).instant.per_second = 0;
    charge(served, [&](const Reads& reads) { return reads.points * point_ns; });

    rest.build = {ratio(kSecond, node.step)};
    rest.reach = demand.feeds_table ? demand.reach : 0;
    rest.feeds_table = true;
    const double update_ns =
        sketch.family == Family::kDDSketch ? units_.ddsketch_update_ns : units_.sketch_update_ns;
    const double write_ns =
        is_exact ? table.rows.count * table.width * units_.operate_ns : table.input_rows * update_ns;
    const Cost maintenance{.maintenance_ns = rest.build.per_second * write_ns,
                           .bytes = table_bytes(units_, table)};
    const bool exists = std::ranges::any_of(node.previous_tables,
                                            [&](const TablePlan* held) { return held->sketch == sketch; });
    layout_.cost += maintenance;
    if (exists && !workload_.can_rebuild()) return rest;  // It stays whatever is chosen here.
    layout_.score += maintenance.total(workload_.options.prices) * (exists ? kIncumbentShare : 1);
    if (table.rows.is_known) layout_.claimed_bytes += maintenance.bytes;
    return rest;
  }

  double read_ns(const DraftTable& table) const {
    const SketchParams& sketch = table.plan.sketch;
    if (sketch.family == Family::kExact) return table.rows.count * table.width * units_.read_cell_ns;
    if (sketch.depth == 0) return point_bytes(units_, table) * units_.read_sketch_byte_ns;
    return table.rows.count * units_.read_key_ns;
  }

  /// A subquery's points lie on its own grid, whenever the query is asked.
  Demand inside(const QueryNode& node, const Subquery& subquery, Demand demand) const {
    const QueryNode& inner = query_.nodes[node.operands.front()];
    for (Reads* reads : {&demand.panel, &demand.variant, &demand.instant, &demand.build}) {
      reads->points = std::max(
          1.0, ratio(subquery.range, inner.step) + (reads->points - 1) * ratio(node.step, inner.step));
      reads->is_on_grid = true;
    }
    demand.reach += inner.history - node.history;
    return demand;
  }

  const Workload& workload_;
  const UnitCosts& units_;
  const BoundQuery& query_;
  QueryLayout& layout_;
};

}  // namespace

QueryLayout cost_layout(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                        std::vector<bool> is_table) {
  QueryLayout layout{.candidate = &candidate, .is_table = std::move(is_table)};
  LayoutCosting(workload, query, layout).run();
  return layout;
}

bool is_materially_faster(double with_ns, double without_ns, bool exists) {
  const double needed_ns = std::max(kLeastSavedNs, kLeastSavedShare * without_ns);
  return without_ns - with_ns >= needed_ns * (exists ? kIncumbentShare : 1);
}

double runs_per_second(const BoundQuery& query) {
  return std::max(kFewestRunsPerMinute, query.settings->runs_per_minute) / 60;
}

}  // namespace sketchcar
