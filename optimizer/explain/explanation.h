#pragma once

#include "optimizer/explain/panels.h"
#include "optimizer/layout.h"

namespace sketchcar {

struct ExplainedNode {
  std::string operation;  ///< Its whole text for a leaf, and otherwise just its own operator.
  std::vector<std::size_t> operands;
  Cardinality rows;
  std::string_view form;             ///< "table", "panes", "samples", "upstream" or "computed".
  std::optional<std::size_t> table;  ///< In Explanation::tables.
  std::vector<std::size_t> metrics;  ///< In Explanation::metrics.
  ValueGuarantee guarantee;
  std::optional<SketchChoice> sketch;
};

/// A candidate that was not chosen: illegal if it has a rejection, and otherwise costed.
struct ExplainedCandidate {
  Family family = Family::kExact;
  std::string places;  ///< The operations that have a sketch.
  SketchParams params;
  std::string split;
  std::optional<Rejection> rejection;
  Cost cost;
  bool is_local = true;
};

struct ExplainedQuery {
  std::string expr;
  std::string origin;
  AccuracyTarget target;
  std::optional<std::string> why_forwarded;
  std::vector<std::string> why_partly;  ///< For each part of a local query that upstream has to supply.
  Millis step = 0;
  double runs_per_minute = 0;
  SketchParams params;  ///< Of the outermost approximate node.
  std::string split;
  ResultProfile profile;
  std::vector<ExplainedNode> nodes;  ///< Operands come before their users.
  Cost cost;
  double latency_ns = 0;
  std::vector<ExplainedCandidate> rejected;
  std::vector<ExplainedCandidate> alternatives;
  std::vector<std::string> warnings;
};

struct ExplainedMetric {
  MetricPlan plan;
  Cardinality series;
  Millis interval = 0;
  double bytes = 0;       ///< Its part of the head.
  double disk_bytes = 0;  ///< Of its panes.
  std::string why_forwarded;
};

struct ExplainedTable {
  TablePlan plan;
  Cardinality rows;
  double bytes = 0;
  std::size_t readers = 0;
  std::string note;
};

/// Of the whole plan, once its history is full. What is assumed is the part for which there is no profile.
struct PredictedMemory {
  double head_bytes = 0;
  double assumed_head_bytes = 0;
  double table_bytes = 0;
  double assumed_table_bytes = 0;
  double limit_bytes = 0;
  double table_limit_bytes = 0;

  double total_bytes() const { return head_bytes + table_bytes; }
  double assumed_bytes() const { return assumed_head_bytes + assumed_table_bytes; }
};

struct Explanation {
  std::vector<ExplainedQuery> queries;
  std::vector<ExplainedMetric> metrics;
  std::vector<ExplainedTable> tables;
  PredictedMemory memory;
  std::vector<PanelReport> panels;  ///< Empty unless the caller adds those of report_panels().
};

Explanation explain(const Workload& workload, const Draft& draft);

/// With just one query, and the state that it reads.
Explanation focused_on(const Explanation& explanation, std::size_t query);

// Phrases that the renderings share.

/// The parameters that the family uses, by name.
std::vector<std::pair<std::string_view, double>> parameters_of(const SketchParams& params);
std::string describe(const SketchParams& params);
std::string describe(const ValueGuarantee& guarantee);
std::string describe(const ExplainedMetric& metric);
std::string describe(const ExplainedTable& table);
std::string describe_bytes(double bytes);
std::string describe_memory(const Explanation& explanation);  // A whole line.

}  // namespace sketchcar
