#pragma once

#include "optimizer/workload.h"

namespace sketchcar {

/// What one round of planning takes as given.
struct Terms {
  Prices prices;
  std::vector<Millis> sample_retention;  ///< By metric: what is kept whether or not a query needs it.
};

/// How one selector is read for one metric.
struct LeafService {
  std::size_t node = 0;
  std::size_t metric = 0;
  Millis pane_length = 0;    ///< 0 where it has no use for panes.
  bool needs_panes = false;  ///< They stand in for samples, and are not just quicker.
  double alpha = 0;
  Millis sample_reach = 0;  ///< How far back it needs samples.
  bool is_local = true;
};

/// The state with which one candidate would answer its query.
struct QueryLayout {
  const Candidate* candidate = nullptr;
  std::vector<bool> is_table;  ///< By node.
  std::vector<LeafService> leaves;
  Cost cost;                 ///< Beyond Terms::sample_retention, as if nothing else were shared.
  double latency_ns = 0;     ///< Of one panel on the planned grid.
  double score = 0;          ///< The total cost, less an allowance for state that exists already.
  std::size_t unserved = 0;  ///< Selectors whose past lies only upstream.
  bool is_buildable = true;

  bool beats(const QueryLayout& other) const {
    if (is_buildable != other.is_buildable) return is_buildable;
    return unserved != other.unserved ? unserved < other.unserved : score < other.score;
  }
};

struct DraftTable {
  TablePlan plan;
  Cardinality rows;
  double input_rows = 0;
  std::vector<std::pair<std::size_t, std::size_t>> readers;  ///< Queries, each with its node.
  std::string note;                                          ///< What a pass did to it, and why.
};

struct DraftMetric {
  MetricPlan plan;
  std::size_t facts = 0;  ///< Its position in Workload::metrics.
  double bytes = 0;
};

/// A whole plan in the making.
struct Draft {
  Terms terms;
  std::vector<std::optional<QueryLayout>> layouts;  ///< By query; nothing for one that is forwarded.
  std::vector<DraftTable> tables;
  std::vector<DraftMetric> metrics;
  double bytes = 0;
  double known_bytes = 0;  ///< The part that rests on no assumed number of series.
};

}  // namespace sketchcar
