// Only sizes that are known count here. What is merely assumed is left to the store's own limit.

#include <algorithm>
#include <unordered_set>

#include "optimizer/costs/cost_model.h"
#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"

namespace sketchcar {
namespace {

/// The rest is for growth until the next profile, and for error in the prediction.
constexpr double kUsableShare = 0.9;
/// To displace the tables of another query, one must save this many times as much for each byte.
constexpr double kWorthToDisplace = 2;

/// Sketches in panes save no memory, so they have to save time or stand in for samples.
bool has_needless_panes(const BoundQuery& query, const QueryLayout& layout, const QueryLayout& exact) {
  const auto is_in_panes = [&](const SketchChoice& sketch) {
    return query.nodes[sketch.node].leaf.has_value();
  };
  const double rate = runs_per_second(query);
  return std::ranges::all_of(layout.candidate->sketches, is_in_panes) &&
         !query.is_pinned_to(*layout.candidate) && layout.unserved >= exact.unserved &&
         !is_materially_faster(layout.cost.query_ns / rate, exact.cost.query_ns / rate,
                               layout.reads_previous_panes);
}

/// Likewise a sketch as a table has to save time, or else the memory of an exact table.
bool has_needless_table(const BoundQuery& query, const QueryLayout& layout, const QueryLayout& exact) {
  return layout.cost.bytes > exact.cost.bytes && !query.is_pinned_to(*layout.candidate) &&
         layout.unserved >= exact.unserved &&
         !is_materially_faster(layout.latency_ns, exact.latency_ns, false);
}

QueryLayout cheapest_layout(const Workload& workload, const BoundQuery& query, double room_bytes) {
  const auto rank = [&](const QueryLayout& layout) {
    return std::tuple(!layout.is_buildable, layout.claimed_bytes > room_bytes,
                      !query.is_pinned_to(*layout.candidate), layout.unserved, layout.score);
  };
  const QueryLayout exact = choose_tables(workload, query, query.legal.front(), room_bytes);
  QueryLayout best = exact;
  for (const Candidate& candidate : std::span(query.legal).subspan(1)) {
    QueryLayout layout = choose_tables(workload, query, candidate, room_bytes);
    if (has_needless_panes(query, layout, exact) || has_needless_table(query, layout, exact)) continue;
    if (rank(layout) < rank(best)) best = std::move(layout);
  }
  return best;
}

/// The memory that is left for tables. One that several queries read is paid for once.
class Room {
 public:
  explicit Room(const Workload& workload)
      : units_(workload.options.units), bytes_(kUsableShare * workload.table_limit_bytes()) {}

  double bytes() const { return std::max(0.0, bytes_); }
  bool holds(const std::vector<DraftTable>& tables) const { return price_of(tables) <= bytes(); }
  void grant(const std::vector<DraftTable>& tables) {
    bytes_ -= price_of(tables);
    for (const DraftTable& table : tables) granted_.insert(table_identity(table.plan));
  }

 private:
  double price_of(const std::vector<DraftTable>& tables) const {
    double price = 0;
    for (const DraftTable& table : tables) {
      if (table.rows.is_known && !granted_.contains(table_identity(table.plan)))
        price += table_bytes(units_, table);
    }
    return price;
  }

  const UnitCosts& units_;
  double bytes_;
  std::unordered_set<std::string> granted_;
};

/// Configured queries, those that need tables to be local, and then by the time saved for each byte.
std::vector<std::size_t> by_priority(const Workload& workload, const Draft& draft) {
  std::vector<std::tuple<bool, bool, double, std::size_t>> ranked;
  for (std::size_t index = 0; index < draft.layouts.size(); ++index) {
    const std::optional<QueryLayout>& layout = draft.layouts[index];
    if (!layout) continue;
    const BoundQuery& query = workload.queries[index];
    const QueryLayout bare = cheapest_layout(workload, query, 0);
    const bool has_tables =
        std::ranges::any_of(query.nodes, [](const QueryNode& node) { return !node.previous_tables.empty(); });
    const double worth = (bare.cost.query_ns - layout->cost.query_ns) / std::max(1.0, layout->claimed_bytes);
    ranked.emplace_back(query.settings->is_learned, layout->unserved >= bare.unserved,
                        -worth * (has_tables ? kWorthToDisplace : 1), index);
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> order;
  order.reserve(ranked.size());
  for (const auto& entry : ranked) order.push_back(std::get<std::size_t>(entry));
  return order;
}

}  // namespace

Draft fit_tables(const Workload& workload) {
  Draft draft;
  for (const BoundQuery& query : workload.queries) {
    std::optional<QueryLayout>& layout = draft.layouts.emplace_back();
    if (!query.planned.why_forwarded)
      layout = cheapest_layout(workload, query, std::numeric_limits<double>::infinity());
  }
  assemble(workload, draft);
  Room room(workload);
  if (!workload.options.runs(OptimizerPass::kFitTables) || room.holds(draft.tables)) return draft;

  room.grant(irreplaceable_tables(workload));
  for (const std::size_t query : by_priority(workload, draft)) {
    QueryLayout& layout = draft.layouts[query].value();
    if (!room.holds(tables_of(workload, query, layout))) {
      layout = cheapest_layout(workload, workload.queries[query], room.bytes());
      layout.lacks_room = true;
    }
    room.grant(tables_of(workload, query, layout));
  }
  assemble(workload, draft);
  return draft;
}

}  // namespace sketchcar
