#pragma once

#include "optimizer/workload.h"

namespace sketchcar {

/// How one selector is read for one metric.
struct LeafService {
  std::size_t node = 0;
  std::size_t metric = 0;
  Millis pane_length = 0;    ///< 0 where it has no use for panes.
  bool needs_panes = false;  ///< They stand in for samples, and are not just quicker.
  double alpha = 0;
  bool is_local = true;  ///< False where storage.sample_retention leaves its past to upstream.
};

/// The state with which one candidate would answer its query.
struct QueryLayout {
  const Candidate* candidate = nullptr;
  std::vector<bool> is_table;  ///< By node.
  std::vector<LeafService> leaves;
  Cost cost;                 ///< As if it shared nothing with other queries.
  double latency_ns = 0;     ///< Of one panel on the planned grid.
  double score = 0;          ///< The total cost, less an allowance for state that exists already.
  double claimed_bytes = 0;  ///< Of its tables that could be dropped, as far as their sizes are known.
  std::size_t unserved = 0;  ///< Selectors whose past lies only upstream.
  bool is_buildable = true;
  bool reads_previous_panes = false;
  bool lacks_room = false;  ///< It would have other tables if they fitted.
};

struct DraftTable {
  TablePlan plan;
  Cardinality rows;
  double width = 1;  ///< As in QueryNode.
  double input_rows = 0;
  std::vector<std::pair<std::size_t, std::size_t>> readers;  ///< Queries, each with its node.
  std::string note;                                          ///< What a pass did to it, and why.
  bool must_stay = false;                                    ///< It may be the only copy of its past.
};

/// A whole plan in the making.
struct Draft {
  std::vector<std::optional<QueryLayout>> layouts;  ///< By query; nothing for one that is forwarded.
  std::vector<DraftTable> tables;
  std::vector<MetricPlan> metrics;  ///< As in Workload::metrics.
};

}  // namespace sketchcar
