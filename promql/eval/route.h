#pragma once

#include <map>
#include <set>

#include "promql/eval/collisions.h"
#include "promql/eval/source.h"
#include "promql/eval/window_call.h"

namespace sketchcar {

/// No longer grid is planned for or evaluated, whatever a query allows.
constexpr std::size_t kMostSteps = 50'000'000;

/// What earlier attempts at one query have learned, for the next route to avoid.
struct FailedAttempts {
  std::map<const Expr*, TimeSet> failed_reads;  ///< By the ends of the windows.
  std::map<const Expr*, TimeSet> failed_tables;
  std::map<const Expr*, TimeSet> doubtful_steps;  ///< Only upstream knows the value there.
  std::set<const Expr*> need_exact_input;
  std::set<const Expr*> need_order;        ///< Nodes with thresholds that a rough operand came too close to.
  std::set<const Expr*> need_whole_sides;  ///< Joins that did not stream.
};

/// Where the value of one node comes from at each time of a grid: from a table, from upstream, or else from
/// its operands. It holds for any part of the grid too.
///
/// In these sets a step stands for all the time up to the next, so that consecutive steps form one range.
struct Route {
  const Expr* expr = nullptr;
  Grid grid;
  Precision precision = Precision::kExact;        ///< Of its table.
  Precision input_precision = Precision::kExact;  ///< Of the samples or operands that may be approximate.
  bool shows_order = false;                       ///< The order of its rows reaches the response.

  // As rounding.h explains.
  bool is_rough = false;          ///< Its values come from a rough function's.
  bool keeps_order = false;       ///< That function must take Prometheus's order of operations all the same.
  bool minds_thresholds = false;  ///< It has some, and an operand whose last digits may differ.

  bool takes_histograms = false;  ///< Its samples or its operands may be native histograms.
  bool has_histograms = false;    ///< So may its values.
  bool needs_buckets = true;      ///< Otherwise only their counts and sums are read.

  /// Its one operand is the same node at the first step only, whose value every step repeats.
  bool repeats = false;
  std::optional<WindowCall> window;
  /// As children() gives them; but for a window, its parameter and then its subquery's inner expression.
  std::vector<Route> operands;

  TimeSet tabulated;
  TimeSet fetched;

  CollisionRisk collision_risk = CollisionRisk::kNone;  ///< The highest at or below this node.
  bool reads_series = false;
  TimeSet local;           ///< Where nothing is needed from upstream.
  TimeSet partly_local;    ///< Where something worth using is held, or everything is.
  TimeSet fetches_wide;    ///< Where it fetches series that no aggregation has reduced.
  double local_share = 0;  ///< Roughly how much of the work on the best-held operand is done locally.
};

/// The steps of `grid` that lie in `times`, in the form of a Route's sets.
TimeSet steps_in(const TimeSet& times, const Grid& grid);
inline TimeSet all_steps(const Grid& grid) { return steps_in(TimeSet(kAllTime), grid); }

/// Whether all of `grid` is computed from the operands of `route`.
inline bool is_computed(const Route& route, const Grid& grid) {
  return !route.repeats && !route.tabulated.overlaps(grid.span()) && !route.fetched.overlaps(grid.span());
}

struct Router {
  Source& source;
  const Dialect& dialect;
  const FailedAttempts& failures;
  bool has_upstream = false;
  Allowance* allowance = nullptr;  ///< Optional. If planning spends it, the route is not to be followed.
  bool needs_buckets = true;
  bool keeps_order = false;

  /// Requires a supported expression whose anchors are fixed times.
  Route plan(const Expr& expr, const Grid& grid, Precision precision, bool shows_order) const;
};

}  // namespace sketchcar
