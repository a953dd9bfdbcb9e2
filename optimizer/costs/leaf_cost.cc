#include "optimizer/costs/leaf_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimizer/costs/sizes.h"
#include "precompute/samples/chunk.h"

namespace sketchcar {
namespace {

/// Each divides the next, so that what several queries want of one metric has a useful common divisor.
constexpr Millis kPaneLadder[] = {kMinute, 5 * kMinute, 15 * kMinute, 30 * kMinute, kHour, 4 * kHour};
constexpr Millis kShortestPane = kSecond;

struct Option {
  LeafService service;
  Cost cost;
  double latency_ns = 0;
  double score = 0;
};

class LeafCosting {
 public:
  LeafCosting(const Workload& workload, const BoundQuery& query, const Terms& terms, const Demand& demand,
              const LeafService& service)
      : workload_(workload),
        units_(workload.options.units),
        terms_(terms),
        demand_(demand),
        service_(service),
        node_(query.nodes[service.node]),
        leaf_(*node_.leaf),
        metric_(workload.metrics[service.metric]) {}

  /// With panes of `length`, or with none if it is 0.
  Option option(Millis length) const {
    Option option{service_};
    LeafService& service = option.service;
    service.pane_length = length;
    const Millis kept = terms_.sample_retention[service.metric];
    const Millis reach = demand_.reach + std::max<Millis>(0, leaf_.farthest);
    // A table is built from exact values, which sketches do not give.
    service.needs_panes = length > 0 && leaf_.grain % length == 0 && reach > kept &&
                          !(leaf_.is_quantile() && demand_.feeds_table);
    service.is_local =
        service.needs_panes || reach <= workload_.settings.storage.sample_retention.value_or(reach);
    service.sample_reach = service.needs_panes ? length : service.is_local ? reach : 0;

    const ReadTimes times = ReadTimes::of(demand_, [&](const Reads& reads) {
      const bool can_use_panes = length > 0 && !(leaf_.is_quantile() && &reads == &demand_.build);
      if (!can_use_panes) return metric_.series.count * from_samples(reads);
      const double panes = from_panes(reads, length);
      return metric_.series.count * (service.needs_panes ? panes : std::min(panes, from_samples(reads)));
    });
    const Cost upkeep = upkeep_of(service, kept);
    option.cost = times.cost(demand_);
    option.score = option.cost.total(terms_.prices) +
                   upkeep.total(terms_.prices) * (exists(length) ? kIncumbentShare : 1);
    option.cost.ingest_ns += upkeep.ingest_ns;
    option.cost.bytes += upkeep.bytes;
    option.latency_ns = times.panel;
    return option;
  }

 private:
  double sample_ns() const { return leaf_.is_quantile() ? units_.rank_sample_ns : units_.read_sample_ns; }

  double from_samples(const Reads& reads) const {
    const double spanned = ratio(leaf_.length, metric_.interval) +
                           (reads.points - 1) * ratio(std::min(node_.step, leaf_.length), metric_.interval);
    return units_.open_samples_ns + spanned * sample_ns() + reads.points * units_.operate_ns;
  }

  double from_panes(const Reads& reads, Millis length) const {
    const double pane_ns = leaf_.is_quantile() ? units_.read_sketch_pane_ns : units_.read_pane_ns;
    // With levels four apart, a stretch takes about three panes from each.
    const auto panes_in = [&](Millis span) {
      const double finest = std::max(1.0, ratio(span, length));
      return std::min(finest, 1 + 1.5 * std::log2(finest));
    };
    const bool is_aligned = reads.is_on_grid && leaf_.grain % length == 0;
    // An edge must first be found in its chunk, so a very short one is hardly cheaper.
    const double edge_samples = ratio(length, metric_.interval);
    const double edge_ns =
        std::max(edge_samples * sample_ns(), Chunk::kSamplesPerSeek * units_.read_sample_ns);
    const double edges = is_aligned ? 0 : 2 * units_.open_samples_ns + edge_ns;
    const double slides = (reads.points - 1) * (1 + panes_in(std::min(node_.step, leaf_.length)));
    return (panes_in(leaf_.length) + slides) * pane_ns + reads.points * edges;
  }

  Cost upkeep_of(const LeafService& service, Millis kept) const {
    Cost cost;
    if (service.sample_reach > kept) {
      cost.bytes = sample_bytes(units_, metric_, service.sample_reach) - sample_bytes(units_, metric_, kept);
    }
    if (service.pane_length == 0) return cost;
    const PanePlan panes{pane_levels(service.pane_length, leaf_.length), leaf_.function->parts,
                         service.alpha};
    cost.bytes += pane_bytes(metric_, panes, metric_.history);
    const double fold_ns = service.alpha > 0 ? units_.sketch_sample_ns : units_.fold_sample_ns;
    cost.ingest_ns = metric_.series.count * (ratio(kSecond, metric_.interval) * fold_ns +
                                             ratio(kSecond, service.pane_length) * units_.open_samples_ns);
    return cost;
  }

  bool exists(Millis length) const {
    const MetricPlan* previous = metric_.previous;
    return previous != nullptr && previous->panes && previous->panes->lengths.front() == length;
  }

  const Workload& workload_;
  const UnitCosts& units_;
  const Terms& terms_;
  const Demand& demand_;
  const LeafService service_;
  const QueryNode& node_;
  const Leaf& leaf_;
  const MetricFacts& metric_;
};

/// The lengths of pane worth costing, with 0 for none.
std::vector<Millis> pane_choices(const Workload& workload, const BoundQuery& query, const Leaf& leaf,
                                 bool is_sketched) {
  const bool is_summarised = leaf.function != nullptr && leaf.function->from_summary != nullptr;
  if (!(is_summarised || is_sketched) || !workload.options.runs(OptimizerPass::kChoosePanes)) return {0};
  const std::optional<Millis>& window = query.settings->options.window;
  if (window && !leaf.function->reads_stale_markers) return {*window};
  std::vector<Millis> lengths;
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

void serve_leaf(const Workload& workload, const BoundQuery& query, const Terms& terms, std::size_t node,
                std::size_t metric, const Demand& demand, QueryLayout& layout) {
  const SketchChoice* sketch = layout.candidate->sketch_at(node);
  const LeafCosting costing(
      workload, query, terms, demand,
      {.node = node, .metric = metric, .alpha = sketch != nullptr ? sketch->params.alpha : 0});
  std::optional<Option> best;
  const auto rank = [](const Option& option) { return std::pair(!option.service.is_local, option.score); };
  for (const Millis length : pane_choices(workload, query, *query.nodes[node].leaf, sketch != nullptr)) {
    const Option option = costing.option(length);
    if (!best || rank(option) < rank(*best)) best = option;
  }
  layout.leaves.push_back(best->service);
  layout.cost += best->cost;
  layout.latency_ns += best->latency_ns;
  layout.score += best->score;
  layout.unserved += best->service.is_local ? 0 : 1;
  layout.is_buildable &= best->service.is_local || !demand.feeds_table;
}

}  // namespace sketchcar
