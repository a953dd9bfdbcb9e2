#include "optimizer/explain/explanation.h"

#include <algorithm>

#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

std::string operation_of(const QueryNode& node) {
  const Expr& expr = *node.expr;
  if (node.leaf || node.operands.empty()) return to_promql(expr);
  if (const auto* call = expr.as<Call>()) return call->function;
  if (const auto* binary = expr.as<Binary>()) return std::string(spelling(binary->op));
  if (const auto* subquery = expr.as<Subquery>()) return "subquery over " + format_duration(subquery->range);
  const auto* aggregate = expr.as<Aggregate>();
  if (aggregate == nullptr) return "negation";
  std::string labels;
  for (const std::string& label : aggregate->grouping.labels) labels += (labels.empty() ? "" : ", ") + label;
  if (labels.empty() && !aggregate->grouping.without) return std::string(spelling(aggregate->op));
  return fmt::format("{} {} ({})", spelling(aggregate->op), aggregate->grouping.without ? "without" : "by",
                     labels);
}

ExplainedCandidate summary_of(const BoundQuery& query, const Candidate& candidate) {
  std::string places;
  for (const SketchChoice& sketch : candidate.sketches) {
    if (sketch.node < query.nodes.size())
      places += (places.empty() ? "" : " and ") + operation_of(query.nodes[sketch.node]);
  }
  return {.family = candidate.family(),
          .places = std::move(places),
          .params = candidate.sketches.empty() ? SketchParams() : candidate.sketches.back().params,
          .split = candidate.split,
          .rejection = candidate.rejection};
}

/// Each reason of each family that is legal nowhere in the query.
std::vector<ExplainedCandidate> rejected_families(const BoundQuery& query) {
  std::vector<ExplainedCandidate> rejected;
  for (const Candidate& candidate : query.rejected) {
    const auto is_alike = [&](const ExplainedCandidate& listed) {
      return listed.family == candidate.family() && listed.rejection->reason == candidate.rejection->reason;
    };
    if (std::ranges::count(query.legal, candidate.family(), &Candidate::family) == 0 &&
        std::ranges::none_of(rejected, is_alike))
      rejected.push_back(summary_of(query, candidate));
  }
  return rejected;
}

/// `metric_positions` has each metric's place in the explanation, if it has one.
std::vector<ExplainedNode> nodes_of(const Workload& workload, const BoundQuery& query,
                                    const QueryLayout& layout,
                                    const std::vector<std::optional<std::size_t>>& metric_positions) {
  std::vector<ExplainedNode> nodes;
  nodes.reserve(query.nodes.size());
  for (const QueryNode& node : query.nodes) {
    nodes.push_back({operation_of(node), node.operands, node.rows, "computed"});
  }
  for (const LeafService& leaf : layout.leaves) {
    ExplainedNode& node = nodes[leaf.node];
    if (node.form != "upstream") node.form = leaf.pane_length > 0 ? "panes" : "samples";
    if (!workload.metrics[leaf.metric].why_forwarded.empty()) node.form = "upstream";
    if (const std::optional<std::size_t> position = metric_positions[leaf.metric])
      node.metrics.push_back(*position);
  }
  const Candidate& candidate = *layout.candidate;
  for (std::size_t i = 0; i < candidate.guarantees.size(); ++i) nodes[i].guarantee = candidate.guarantees[i];
  for (const SketchChoice& sketch : candidate.sketches) nodes[sketch.node].sketch = sketch;
  return nodes;
}

std::vector<std::string> why_partly(const Workload& workload, const QueryLayout& layout) {
  std::vector<std::string> reasons;
  for (const LeafService& leaf : layout.leaves) {
    const std::string& why = workload.metrics[leaf.metric].why_forwarded;
    if (!why.empty() && std::ranges::count(reasons, why) == 0) reasons.push_back(why);
  }
  if (layout.unserved > 0) {
    reasons.emplace_back(
        "it needs older samples than storage.sample_retention allows, so its past comes from upstream");
  }
  return reasons;
}

std::string why_not_pinned(const BoundQuery& query, const QueryLayout& layout, Family family) {
  const auto miss = std::ranges::find(query.rejected, family, &Candidate::family);
  if (miss != query.rejected.end()) return miss->rejection->detail;
  return layout.lacks_room ? "it does not fit in memory"
                           : "its window is longer than storage.sample_retention, or it would replace panes "
                             "that cannot be built again";
}

std::vector<std::string> warnings_of(const Workload& workload, const BoundQuery& query,
                                     const QueryLayout& layout) {
  std::vector<std::string> warnings = why_partly(workload, layout);
  const QueryOptions& options = query.settings->options;
  if (options.target.relative == AccuracyTarget::kUnconstrained) {
    warnings.emplace_back("accuracy_sla is 0, which sets no target; write 'exact' for exact answers");
  }
  if (options.family.value_or(Family::kExact) != Family::kExact && layout.candidate->sketches.empty()) {
    warnings.push_back(fmt::format("answers are exact, and not from {}: {}", name_of(*options.family),
                                   why_not_pinned(query, layout, *options.family)));
  }
  if (layout.lacks_room && !query.settings->is_learned)
    warnings.emplace_back("a table would make it faster, but storage.memory_limit has no room for that");
  return warnings;
}

PredictedMemory memory_of(const Workload& workload, const Explanation& explanation) {
  PredictedMemory memory{.limit_bytes = static_cast<double>(workload.settings.storage.memory_limit_bytes),
                         .table_limit_bytes = workload.table_limit_bytes()};
  if (const std::optional<double> series = workload.profiles.active_series()) {
    memory.head_bytes = *series * workload.options.units.head_series_bytes;
  } else {
    for (const ExplainedMetric& metric : explanation.metrics) memory.head_bytes += metric.bytes;
    memory.assumed_head_bytes = memory.head_bytes;
  }
  for (const ExplainedTable& table : explanation.tables) {
    memory.table_bytes += table.bytes;
    if (!table.rows.is_known) memory.assumed_table_bytes += table.bytes;
  }
  return memory;
}

void add_choice(const Workload& workload, const BoundQuery& query, const QueryLayout& layout,
                ExplainedQuery& explained) {
  explained.warnings = warnings_of(workload, query, layout);
  explained.params = summary_of(query, *layout.candidate).params;
  explained.split = layout.candidate->split;
  explained.why_partly = why_partly(workload, layout);
  explained.cost = layout.cost;
  explained.latency_ns = layout.latency_ns;
  for (const Candidate& candidate : query.legal) {
    if (&candidate == layout.candidate) continue;
    const QueryLayout other = choose_tables(workload, query, candidate);
    ExplainedCandidate& alternative = explained.alternatives.emplace_back(summary_of(query, candidate));
    alternative.cost = other.cost;
    alternative.is_local = other.unserved == 0;
  }
}

/// The position in `part` of element `index` of `whole`, which is copied there when first asked for.
template <typename T>
std::size_t carry(std::size_t index, const std::vector<T>& whole, std::vector<T>& part,
                  std::map<std::size_t, std::size_t>& carried) {
  const auto [position, is_new] = carried.try_emplace(index, part.size());
  if (is_new) part.push_back(whole[index]);
  return position->second;
}

}  // namespace

Explanation explain(const Workload& workload, const Draft& draft) {
  const UnitCosts& units = workload.options.units;
  Explanation explanation;
  std::vector<std::optional<std::size_t>> metric_positions(workload.metrics.size());
  for (std::size_t index = 0; index < workload.metrics.size(); ++index) {
    const MetricFacts& facts = workload.metrics[index];
    const MetricPlan& plan = draft.metrics[index];
    if (facts.name.empty()) continue;
    metric_positions[index] = explanation.metrics.size();
    explanation.metrics.push_back(
        {plan, facts.series, facts.interval, facts.series.count * units.head_series_bytes,
         plan.panes ? pane_bytes(units, facts, *plan.panes) : 0, facts.why_forwarded});
  }
  for (std::size_t index = 0; index < workload.queries.size(); ++index) {
    const BoundQuery& query = workload.queries[index];
    ExplainedQuery explained{.expr = query.planned.text,
                             .origin = query.planned.origin,
                             .target = query.planned.target,
                             .step = query.settings->options.step,
                             .runs_per_minute = query.settings->runs_per_minute,
                             .profile = query.profile};
    if (query.planned.why_forwarded) explained.why_forwarded = query.planned.why_forwarded->message;
    explained.rejected = rejected_families(query);
    if (const std::optional<QueryLayout>& layout = draft.layouts[index]) {
      explained.nodes = nodes_of(workload, query, *layout, metric_positions);
      add_choice(workload, query, *layout, explained);
    }
    explanation.queries.push_back(std::move(explained));
  }
  for (const DraftTable& table : draft.tables) {
    for (const auto& [query, node] : table.readers) {
      explanation.queries[query].nodes[node].form = "table";
      explanation.queries[query].nodes[node].table = explanation.tables.size();
    }
    explanation.tables.push_back({table.plan, table.rows, table_bytes(units, table), table.readers.size(),
                                  table.readers.empty()
                                      ? "it stays, as with no upstream it may be the only copy of its past"
                                      : table.note});
  }
  explanation.memory = memory_of(workload, explanation);
  return explanation;
}

Explanation focused_on(const Explanation& explanation, std::size_t query) {
  Explanation focused{.queries = {explanation.queries[query]}, .memory = explanation.memory};
  std::map<std::size_t, std::size_t> tables;
  std::map<std::size_t, std::size_t> metrics;
  for (ExplainedNode& node : focused.queries.front().nodes) {
    if (node.table) node.table = carry(*node.table, explanation.tables, focused.tables, tables);
    for (std::size_t& metric : node.metrics)
      metric = carry(metric, explanation.metrics, focused.metrics, metrics);
  }
  return focused;
}

}  // namespace sketchcar
