#include "optimizer/costs/leaf_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimizer/costs/cost_model.h"
#include "optimizer/costs/sizes.h"
#include "precompute/reading/read_costs.h"

namespace sketchcar {
namespace {

/// Each divides the next, so that what several queries want of one metric has a useful common divisor.
constexpr Millis kPaneLadder[] = {kMinute, 5 * kMinute, 15 * kMinute, 30 * kMinute, kHour, 4 * kHour};
constexpr Millis kShortestPane = kSecond;
/// Of the newest blocks. Older ones have been merged, so a read touches few more as it grows longer.
constexpr Millis kBlockLength = 2 * kHour;

bool is_summarised(const Leaf& leaf) {
  return leaf.function != nullptr && leaf.function->from_summary != nullptr;
}

struct Option {
  LeafService service;
  Cost cost;
  double latency_ns = 0;
  double score = 0;
  bool exists = false;
};

class LeafCosting {
 public:
  LeafCosting(const Workload& workload, const BoundQuery& query, const Demand& demand,
              const LeafService& service)
      : workload_(workload),
        units_(workload.options.units),
        demand_(demand),
        service_(service),
        node_(query.nodes[service.node]),
        leaf_(*node_.leaf),
        metric_(workload.metrics[service.metric]),
        series_(node_.selected.count * node_.width / static_cast<double>(node_.metrics.size())) {}

  /// With panes of `length`, or with none if it is 0.
  Option option(Millis length) const {
    const PanePlan* previous = metric_.previous_panes;
    Option option{.service = service_, .exists = previous != nullptr && previous->lengths.front() == length};
    LeafService& service = option.service;
    service.pane_length = length;
    const Millis reach = demand_.reach + std::max<Millis>(0, leaf_.farthest);
    const bool has_samples =
        series_ == 0 || reach <= workload_.settings.storage.sample_retention.get().value_or(reach);
    // A table is built from exact values, which sketches do not give.
    service.needs_panes = !has_samples && length > 0 && leaf_.grain % length == 0 &&
                          !(leaf_.is_quantile() && demand_.feeds_table);
    service.is_local = has_samples || service.needs_panes;

    const ReadTimes times = ReadTimes::of(demand_, [&](const Reads& reads) {
      const bool can_use_panes = length > 0 && !(leaf_.is_quantile() && &reads == &demand_.build);
      const ReadCosts costs({leaf_.function, leaf_.length, node_.step, reads.points, metric_.interval});
      double each = can_use_panes ? from_panes(costs, reads, length) : costs.without_panes();
      if (!service.needs_panes) each = std::min(each, costs.without_panes());
      return series_ * (opening(reads) + each + reads.points * units_.operate_ns);
    });
    const Prices& prices = workload_.options.prices;
    const Cost maintenance = length > 0 ? maintenance_of(service) : Cost();
    option.cost = times.cost(demand_);
    option.score =
        option.cost.total(prices) + maintenance.total(prices) * (option.exists ? kIncumbentShare : 1);
    option.cost += maintenance;
    option.latency_ns = times.panel;
    return option;
  }

 private:
  // These give the time for one series.

  double opening(const Reads& reads) const {
    const double blocks =
        ratio(leaf_.length, kBlockLength) + (reads.points - 1) * ratio(node_.step, kBlockLength);
    return (1 + std::log2(1 + blocks)) * units_.open_block_ns;
  }

  double from_panes(const ReadCosts& costs, const Reads& reads, Millis length) const {
    // With levels four apart, a stretch takes about three panes from each.
    const auto panes_in = [&](Millis span) {
      const double finest = std::max(1.0, ratio(span, length));
      return std::min(finest, 1 + 1.5 * std::log2(finest));
    };
    const bool is_aligned = reads.is_on_grid && leaf_.grain % length == 0;
    const double cut_windows = is_aligned ? 0 : reads.points;
    const double slides = (reads.points - 1) * panes_in(std::min(node_.step, leaf_.length));
    return costs.of_panes(panes_in(leaf_.length) + slides, 2 * cut_windows,
                          cut_windows * static_cast<double>(length));
  }

  /// Panes are kept for all the metric's series, whichever of them the selector matches.
  Cost maintenance_of(const LeafService& service) const {
    const PanePlan panes{pane_levels(service.pane_length, leaf_.length), leaf_.function->parts,
                         service.alpha};
    const double fold_ns = service.alpha > 0 ? units_.sketch_sample_ns : units_.fold_sample_ns;
    return {
        .maintenance_ns = metric_.series.count * (ratio(kSecond, metric_.interval) * fold_ns +
                                                  ratio(kSecond, service.pane_length) * units_.write_pane_ns),
        .disk_bytes = pane_bytes(units_, metric_, panes)};
  }

  const Workload& workload_;
  const UnitCosts& units_;
  const Demand& demand_;
  const LeafService service_;
  const QueryNode& node_;
  const Leaf& leaf_;
  const MetricFacts& metric_;
  const double series_;
};

/// The lengths of pane worth costing, with 0 for none first. Empty if the sketch that it needs cannot be had.
std::vector<Millis> pane_choices(const Workload& workload, const BoundQuery& query, const Leaf& leaf,
                                 const MetricFacts& metric, double alpha) {
  const bool is_sketched = alpha > 0;
  if (!(is_summarised(leaf) || is_sketched) || !metric.is_plannable() || metric.has_histograms ||
      !workload.options.runs(OptimizerPass::kChoosePanes))
    return {0};
  const std::optional<Millis>& window = query.settings->options.window;
  const bool is_set = window && !leaf.function->reads_stale_markers;
  std::vector<Millis> lengths;
  if (metric.must_keep_panes) {
    const PanePlan& held = *metric.previous_panes;
    const bool serves = can_serve(held, leaf) && (!is_sketched || held.sketch_alpha <= alpha);
    if (!is_sketched && !(serves && is_set)) lengths.push_back(0);
    if (serves) lengths.push_back(held.lengths.front());
    return lengths;
  }
  if (is_set) return {*window};
  if (!is_sketched) lengths.push_back(0);
  const Millis aligned = std::gcd(leaf.grain, kDay);
  if (aligned >= kShortestPane) lengths.push_back(aligned);
  for (const Millis length : kPaneLadder) {
    if (2 * length <= leaf.length && length != aligned) lengths.push_back(length);
  }
  if (lengths.empty()) lengths.push_back(kShortestPane);
  return lengths;
}

}  // namespace

bool can_serve(const PanePlan& panes, const Leaf& leaf) {
  if (leaf.is_quantile()) return panes.sketch_alpha > 0;
  return is_summarised(leaf) && (leaf.function->parts & ~panes.parts) == 0;
}

void serve_leaf(const Workload& workload, const BoundQuery& query, std::size_t node, std::size_t metric,
                const Demand& demand, QueryLayout& layout) {
  const SketchChoice* sketch = layout.candidate->sketch_at(node);
  const double alpha = sketch != nullptr ? sketch->params.alpha : 0;
  const LeafCosting costing(workload, query, demand, {.node = node, .metric = metric, .alpha = alpha});
  const std::vector<Millis> lengths =
      pane_choices(workload, query, *query.nodes[node].leaf, workload.metrics[metric], alpha);
  layout.is_buildable &= !lengths.empty();

  const Option first = costing.option(lengths.empty() ? 0 : lengths.front());
  const double rate = runs_per_second(query);
  const auto rank = [](const Option& option) { return std::pair(!option.service.is_local, option.score); };
  Option best = first;
  for (std::size_t i = 1; i < lengths.size(); ++i) {
    const Option option = costing.option(lengths[i]);
    const bool is_worthwhile =
        first.service.pane_length > 0 || !first.service.is_local ||
        is_materially_faster(option.cost.query_ns / rate, first.cost.query_ns / rate, option.exists);
    if (is_worthwhile && rank(option) < rank(best)) best = option;
  }
  layout.leaves.push_back(best.service);
  layout.cost += best.cost;
  layout.latency_ns += best.latency_ns;
  layout.score += best.score;
  layout.unserved += best.service.is_local ? 0 : 1;
  layout.is_buildable &= best.service.is_local || !demand.feeds_table;
  layout.reads_previous_panes |= best.exists;
}

}  // namespace sketchcar
