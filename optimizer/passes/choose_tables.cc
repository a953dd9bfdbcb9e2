// A local search: each node's table is switched on or off while that lowers the cost.

#include <algorithm>

#include "optimizer/costs/cost_model.h"
#include "optimizer/passes/passes.h"

namespace sketchcar {
namespace {

/// A table that serves only the query as written must cut its time to this share.
constexpr double kWorthwhileLatency = 0.6;
constexpr int kSweeps = 2;

/// The nodes that may have an exact table: first aggregations, then the rest, each innermost first.
std::vector<std::size_t> free_nodes(const BoundQuery& query, const Candidate& candidate) {
  std::vector<bool> is_barred(query.nodes.size());
  for (const SketchChoice& sketch : candidate.sketches) {
    // Sketches in panes serve what is off the grid, and can stand beside a table.
    if (query.nodes[sketch.node].leaf && !query.is_pinned_to(candidate)) continue;
    for (std::optional<std::size_t> at = sketch.node; at; at = query.nodes[*at].parent) is_barred[*at] = true;
    // Whoever pins a sketch wants it in place of the table that it sums up.
    if (!query.is_pinned_to(candidate)) continue;
    for (const std::size_t operand : query.nodes[sketch.node].operands) is_barred[operand] = true;
  }
  std::vector<std::size_t> nodes;
  for (std::size_t node = 0; node < query.nodes.size(); ++node) {
    if (query.nodes[node].can_be_table() && !is_barred[node]) nodes.push_back(node);
  }
  std::ranges::stable_partition(nodes,
                                [&](std::size_t node) { return query.nodes[node].is_first_aggregation; });
  return nodes;
}

bool earns_its_place(const QueryNode& node, const QueryLayout& with, const QueryLayout& without) {
  if (node.is_first_aggregation || !node.previous_tables.empty()) return true;
  if (with.unserved < without.unserved || with.cost.bytes < without.cost.bytes) return true;
  // A row for each of an unknown number of series could be any size.
  if (!node.is_aggregated && !node.rows.is_known) return false;
  return with.latency_ns <= kWorthwhileLatency * without.latency_ns ||
         with.cost.query_ns <= kWorthwhileLatency * without.cost.query_ns;
}

}  // namespace

QueryLayout choose_tables(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                          const Terms& terms) {
  std::vector<bool> sketched(query.nodes.size());
  for (const SketchChoice& sketch : candidate.sketches)
    sketched[sketch.node] = !query.nodes[sketch.node].leaf;
  QueryLayout best = cost_layout(workload, query, candidate, terms, std::move(sketched));
  if (!workload.options.runs(OptimizerPass::kChooseTables)) return best;

  const std::vector<std::size_t> nodes = free_nodes(query, candidate);
  bool has_changed = true;
  for (int sweep = 0; sweep < kSweeps && has_changed; ++sweep) {
    has_changed = false;
    for (const std::size_t node : nodes) {
      std::vector<bool> is_table = best.is_table;
      is_table[node].flip();
      QueryLayout next = cost_layout(workload, query, candidate, terms, std::move(is_table));
      if (!next.beats(best) || (next.is_table[node] && !earns_its_place(query.nodes[node], next, best)))
        continue;
      best = std::move(next);
      has_changed = nodes.size() > 1;
    }
  }
  return best;
}

}  // namespace sketchcar
