#pragma once

#include <string>
#include <vector>

#include "precompute/plan.h"

namespace sketchcar {
namespace wire {
class Part;
}

/// What the cells of a part are. For the windowed kinds, a unit is the tumbling window that ends at its time.
enum class PartKind {
  kPoints,         ///< The value of `expr`, or a summary from which the sites' together give it.
  kSeriesWindows,  ///< A pane for each series. `expr` is count_over_time(metric[length]).
  kGroupWindows,   ///< A pane for each group. `expr` is sum by (..) (count_over_time(selector[length])).
  kSketchWindows,  ///< One sketch over the groups of the innermost aggregation of `expr`. Only released.
};

/// A part of a query, which each site computes by itself. One that is pushed is a stream, and has a unit at
/// each multiple of its length.
struct PartPlan {
  PartKind kind = PartKind::kPoints;
  ExprPtr expr;
  Millis length = 0;
  SummaryParts parts = 0;
  SketchParams sketch;
  Labels site;  ///< The external labels that rows get, where `expr` would have kept them.
  /// It is exchanged with the first release, where `expr` itself reads and keeps the external labels.
  bool is_released = false;
  double max_epsilon = 0;  ///< The relative error that its queries can afford of the gate.
  Millis history = 0;

  /// Equal for parts whose cells mean the same.
  std::uint64_t id() const;
  /// The units at the times in `range`, of which that at t stands for [t, t + length), so that they join up.
  TimeRange extent_of(TimeRange range) const;

  void write(wire::Part& out) const;
  /// Safe on any message. Fails unless it can be computed.
  static Result<PartPlan> read(const wire::Part& in, PrometheusVersion version);
  Status check() const;
};

/// The aggregation nearest to the selector in a chain of aggregations, or null.
const Aggregate* innermost_aggregate(const Expr& expr);
/// `function(selector[length])`.
ExprPtr over_range(std::string function, Selector selector, Millis length, TimeShift shift = {});
/// `expr` with every range selector's length replaced by what `length_of` makes of it.
ExprPtr with_ranges(const ExprPtr& expr, const std::function<Millis(const RangeSelector&)>& length_of);
bool reads_series(const Expr& expr);

}  // namespace sketchcar
