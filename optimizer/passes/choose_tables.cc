// A local search: each node's table is switched on or off while that lowers the cost.

#include <algorithm>

#include "optimizer/costs/cost_model.h"
#include "optimizer/passes/passes.h"

namespace sketchcar {
namespace {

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

bool earns_its_place(const Workload& workload, const QueryNode& node, const QueryLayout& with,
                     const QueryLayout& without) {
  const bool exists = !node.previous_tables.empty();
  if (with.unserved < without.unserved || (exists && !workload.can_rebuild())) return true;
  // A row for each of an unknown number of series could be any size.
  if (!node.is_aggregated && !node.rows.is_known && !exists) return false;
  return is_materially_faster(with.latency_ns, without.latency_ns, exists);
}

}  // namespace

QueryLayout choose_tables(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                          double room_bytes) {
  const std::vector<std::size_t> nodes = workload.options.runs(OptimizerPass::kChooseTables)
                                             ? free_nodes(query, candidate)
                                             : std::vector<std::size_t>();
  // The two sides of a ratio are worth little one without the other, so the search starts with both.
  std::vector<bool> start(query.nodes.size());
  for (const std::size_t node : nodes) start[node] = query.nodes[node].is_first_aggregation;
  for (const SketchChoice& sketch : candidate.sketches) start[sketch.node] = !query.nodes[sketch.node].leaf;
  QueryLayout best = cost_layout(workload, query, candidate, std::move(start));

  const auto rank = [room_bytes](const QueryLayout& layout) {
    return std::tuple(!layout.is_buildable, std::max(0.0, layout.claimed_bytes - room_bytes), layout.unserved,
                      layout.score);
  };
  bool has_changed = true;
  for (int sweep = 0; sweep < kSweeps && has_changed; ++sweep) {
    has_changed = false;
    for (const std::size_t node : nodes) {
      std::vector<bool> is_table = best.is_table;
      is_table[node].flip();
      QueryLayout next = cost_layout(workload, query, candidate, std::move(is_table));
      const bool is_better = rank(next) < rank(best);
      // Once a table has earned its place, one above it takes nothing away: it still serves variants.
      const bool is_taken =
          next.is_table[node]
              ? is_better && earns_its_place(workload, query.nodes[node], next, best)
              : is_better || (sweep == 0 && !earns_its_place(workload, query.nodes[node], best, next));
      if (!is_taken) continue;
      best = std::move(next);
      has_changed = nodes.size() > 1;
    }
  }
  return best;
}

}  // namespace sketchcar
