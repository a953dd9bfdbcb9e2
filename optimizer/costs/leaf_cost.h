#pragma once

#include "optimizer/layout.h"

namespace sketchcar {

/// One kind of evaluation that reaches a node.
struct Reads {
  double per_second = 0;
  double points = 1;
  bool is_on_grid = true;
};

/// All the evaluations that reach a node.
struct Demand {
  Reads panel;    ///< The query as planned.
  Reads variant;  ///< The same with another k, threshold or quantile above its first aggregation.
  Reads instant;  ///< At a time on no grid.
  Reads build;    ///< For a table above it.
  /// How far back its values are needed: the whole history, or just what a table's newest point reads.
  Millis reach = 0;
  bool feeds_table = false;
};

/// Nanoseconds for one evaluation of each kind in a Demand.
struct ReadTimes {
  double panel = 0;
  double variant = 0;
  double instant = 0;
  double build = 0;

  template <typename TimeOf>
  static ReadTimes of(const Demand& demand, TimeOf time_of) {
    const auto time = [&](const Reads& reads) { return reads.per_second > 0 ? time_of(reads) : 0.0; };
    return {time(demand.panel), time(demand.variant), time(demand.instant), time(demand.build)};
  }
  Cost cost(const Demand& demand) const {
    return {.maintenance_ns = build * demand.build.per_second,
            .query_ns = panel * demand.panel.per_second + variant * demand.variant.per_second +
                        instant * demand.instant.per_second};
  }
};

/// What exists already counts for this share of its cost, since replacing it takes reading its whole past.
constexpr double kIncumbentShare = 0.4;

/// Whether `panes` hold what `leaf` reads.
bool can_serve(const PanePlan& panes, const Leaf& leaf);

/// Adds to `layout` the cheapest way to read `metric` at the leaf `node`.
void serve_leaf(const Workload& workload, const BoundQuery& query, std::size_t node, std::size_t metric,
                const Demand& demand, QueryLayout& layout);

}  // namespace sketchcar
