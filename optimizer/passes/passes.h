#pragma once

#include "optimizer/layout.h"

namespace sketchcar {

// One file each, in the order in which they run.

/// Parses the queries, and notes the size of each sub-expression and what `previous` kept for it.
void bind_queries(Workload& workload, const Plan* previous);

/// Fills in the query's legal and rejected candidates. It knows nothing of costs.
void propose_sketches(const Workload& workload, BoundQuery& query);

/// How long each metric's samples are kept, if all of them together may take `budget_bytes`.
std::vector<Millis> retain_samples(const Workload& workload, double budget_bytes);

/// The cheapest layout for `candidate`.
QueryLayout choose_tables(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                          const Terms& terms);

/// Moves a table's filters into its grouping where it stays small, so that it serves their other values.
void lift_filters(const Workload& workload, DraftTable& table);
/// The aggregation whose table serves `expr` for every value of a dashboard's variables: it lacks their
/// filters and is grouped by their labels too. Null if `expr` has no such filter, or no table could serve it.
ExprPtr over_all_values(const Expr& expr);

/// Drops each table whose readers another serves nearly as quickly.
void share_tables(const Workload& workload, std::vector<DraftTable>& tables);

/// One selector's claim on a metric.
struct LeafClaim {
  const BoundQuery* query;
  const LeafService* service;
};
/// The one layout of panes that serves all of `claims`, if any has a use for panes.
std::optional<PanePlan> choose_panes(const Workload& workload, const MetricFacts& metric,
                                     const std::vector<LeafClaim>& claims);

/// Turns the draft's layouts into its tables, metrics and size.
void assemble(const Workload& workload, Draft& draft);

/// Plans on ever more frugal terms until the plan fits, and failing that sends queries upstream.
Draft fit_memory(Workload& workload);

}  // namespace sketchcar
