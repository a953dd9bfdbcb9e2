#pragma once

#include <limits>

#include "optimizer/layout.h"

namespace sketchcar {

// One file each, in the order in which they run.

/// Parses the queries, and notes the size of each sub-expression and what `previous` kept for it.
void bind_queries(Workload& workload, const Plan* previous);

/// Fills in the query's legal and rejected candidates. It knows nothing of costs.
void propose_sketches(const Workload& workload, BoundQuery& query);

/// The cheapest layout for `candidate` whose tables each make it materially faster, and if possible claim no
/// more than `room_bytes`.
QueryLayout choose_tables(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                          double room_bytes = std::numeric_limits<double>::infinity());

/// Moves a table's filters into its grouping where it stays small, so that it serves their other values.
void lift_filters(const Workload& workload, DraftTable& table);
/// The aggregation whose table serves `expr` for every value of a dashboard's variables: it lacks their
/// filters and is grouped by their labels too. Null if `expr` has no such filter, or no table could serve it.
ExprPtr over_all_values(const Expr& expr);

/// Drops each table whose readers another serves nearly as quickly.
void share_tables(std::vector<DraftTable>& tables);

/// One selector's claim on a metric.
struct LeafClaim {
  const BoundQuery* query;
  const LeafService* service;
};
/// The one layout of panes that serves all of `claims`, if any has a use for panes.
std::optional<PanePlan> choose_panes(const MetricFacts& metric, const std::vector<LeafClaim>& claims);

/// The tables that `layout` asks for, before any is shared. `query` is a position in Workload::queries.
std::vector<DraftTable> tables_of(const Workload& workload, std::size_t query, const QueryLayout& layout);
/// The tables of the previous plan that a query still reads and that could not be built again.
std::vector<DraftTable> irreplaceable_tables(const Workload& workload);
/// Turns the draft's layouts into its tables and metrics.
void assemble(const Workload& workload, Draft& draft);

/// Gives each query its best layout, or where the tables would not fit, the best that there is room for.
Draft fit_tables(const Workload& workload);

}  // namespace sketchcar
