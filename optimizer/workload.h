#pragma once

#include <map>
#include <unordered_map>

#include "optimizer/options.h"
#include "precompute/leaves.h"

namespace sketchcar {

/// A number of series, and whether it was measured or hinted and not just assumed.
struct Cardinality {
  double count = 1;
  bool is_known = true;
};

struct MetricFacts {
  std::string name;  ///< Empty for whatever the selectors that name no metric match.
  std::string why_forwarded;
  Cardinality series;
  bool has_histograms = false;
  Millis interval = 0;
  Millis history = 0;  ///< The oldest sample that any query reads.
  const PanePlan* previous_panes = nullptr;
  bool must_keep_panes = false;  ///< Those are still read, and may be the only copy of their past.

  /// Whether tables and panes can be built from it.
  bool is_plannable() const { return !name.empty() && why_forwarded.empty(); }
};

/// One sub-expression of a query.
struct QueryNode {
  ExprPtr expr;
  std::vector<std::size_t> operands;  ///< Without the selector that `leaf` reads.
  std::optional<std::size_t> parent;
  Millis step = 0;     ///< It is evaluated at multiples of this,
  Millis history = 0;  ///< this far back.
  Cardinality rows;
  double width = 1;  ///< The numbers in each value: more if they are native histograms.

  std::optional<Leaf> leaf;          ///< Relative to this node's own evaluation times.
  std::vector<std::size_t> metrics;  ///< Those of `leaf`, as positions in Workload::metrics.
  Cardinality selected;              ///< The series that `leaf` matches.

  bool reads_series = false;
  bool is_reproducible = true;  ///< Its value at a time does not depend on the request.
  bool has_variable = false;    ///< What Grafana asks differs from `expr` in a filter's value.
  bool is_lifted = false;       ///< `expr` serves every value of the variables that were written here.
  bool is_on_grid = true;
  bool is_aggregated = false;  ///< It is an aggregation, or has one beneath it.
  bool is_first_aggregation = false;
  std::vector<const TablePlan*> previous_tables;  ///< Those of the previous plan that serve it.

  bool can_be_table() const {
    return reads_series && is_reproducible && is_on_grid && !has_variable &&
           expr->type == ValueType::kVector && expr->as<VectorSelector>() == nullptr;
  }
};

/// A sketch at one node: in its panes if the node is a leaf, and otherwise as its table.
struct SketchChoice {
  std::size_t node = 0;
  SketchParams params;
  AccuracyTarget budget;
};

/// One way to answer a query. With no sketches it is exact.
struct Candidate {
  std::vector<SketchChoice> sketches;  ///< Innermost first.
  std::string split;
  std::vector<ValueGuarantee> guarantees;  ///< By node; empty if it is exact or rejected.
  std::optional<Rejection> rejection;

  Family family() const { return sketches.empty() ? Family::kExact : sketches.back().params.family; }
  const SketchChoice* sketch_at(std::size_t node) const {
    for (const SketchChoice& sketch : sketches) {
      if (sketch.node == node) return &sketch;
    }
    return nullptr;
  }
};

struct BoundQuery {
  const QuerySettings* settings = nullptr;
  PlannedQuery planned;
  std::vector<QueryNode> nodes;  ///< Operands come before their users. Empty if it is forwarded.
  ResultProfile profile;         ///< Of its aggregation, with `smallest` over the groups that are returned.
  std::vector<Candidate> legal;
  std::vector<Candidate> rejected;

  bool is_pinned_to(const Candidate& candidate) const {
    return !candidate.sketches.empty() && settings->options.family.has_value();
  }
};

/// The queries, and all that is known of their data, for the passes to read.
struct Workload {
  const Settings& settings;
  const Dialect& dialect;
  const OptimizerOptions& options;
  Profiles& profiles;
  std::vector<MetricFacts> metrics;
  std::vector<BoundQuery> queries;
  /// The previous plan's, by table_key().
  std::unordered_map<std::string, std::vector<const TablePlan*>> previous_tables;

  /// Whether tables and panes that are dropped can be built again. With no upstream their samples may be
  /// gone.
  bool can_rebuild() const { return settings.upstream.has_value(); }
  /// The memory that all tables together may take.
  double table_limit_bytes() const { return static_cast<double>(settings.storage.memory_limit_bytes) / 2; }

  /// The tables of the previous plan from which `expr` could be read at multiples of `step`.
  std::vector<const TablePlan*> previous_tables_for(const Expr& expr, Millis step) const;
};

}  // namespace sketchcar
