#pragma once

#include <map>
#include <string>
#include <vector>

#include "precompute/plan.h"

namespace sketchcar {

/// What the cells of a stream are. A stream has a unit at each multiple of its length: for the windowed
/// kinds, the tumbling window that ends there.
enum class StreamKind {
  kPoints,         ///< The value of `expr`, or a sketch across series where it is a quantile.
  kSeriesWindows,  ///< A pane for each series. `expr` is count_over_time(metric[length]).
  kGroupWindows,   ///< A pane for each group. `expr` is sum by (..) (count_over_time(selector[length])).
  kSketchWindows,  ///< One sketch over the groups of the innermost aggregation of `expr`.
};

/// One kind of state that every edge sends and the hub merges.
struct StreamPlan {
  StreamKind kind = StreamKind::kPoints;
  ExprPtr expr;
  Millis length = 0;
  SummaryParts parts = 0;
  SketchParams sketch;
  double max_epsilon = 0;  ///< What its queries can afford of the gate's error.
  Millis history = 0;

  /// Equal for streams whose cells mean the same, so that those outlast a change of plan. Never 0.
  std::uint64_t id() const;
  /// Equal for streams over the same groups of the same data, however they are summed up.
  std::uint64_t subject() const;
};

using StreamsById = std::map<std::uint64_t, StreamPlan>;

/// What a hub asks of its edges.
struct HubPlan {
  PrometheusVersion version;
  std::vector<StreamPlan> streams;

  std::uint64_t id() const;  // Never 0.
  std::string encode() const;
  /// Safe on any bytes. Fails with kCorrupt unless an edge could follow the plan.
  static Result<HubPlan> decode(std::string_view bytes);
};

/// What an edge has seen of the values that a windowed stream sums by group.
struct StreamProfile {
  double groups = 0;
  double l1 = 0;
  double l2 = 0;
  double smallest = 0;
  friend bool operator==(const StreamProfile&, const StreamProfile&) = default;
};

/// Makes an edge's own plan keep each stream's samples until the hub has its units, for at most `buffer`.
void add_streams(Plan& plan, const HubPlan& hub_plan, Millis buffer, const Dialect& dialect);

/// The aggregation nearest to the selector in a chain of aggregations, or null.
const Aggregate* innermost_aggregate(const Expr& expr);
/// `function(selector[length])`.
ExprPtr over_range(std::string function, Selector selector, Millis length);
/// `expr` with every range selector's length replaced by what `length_of` makes of it.
ExprPtr with_ranges(const ExprPtr& expr, const std::function<Millis(const RangeSelector&)>& length_of);
/// An aggregation that also keeps `labels` apart. Any other expression keeps them already.
ExprPtr keeping_apart(const ExprPtr& expr, const std::vector<std::string>& labels);

}  // namespace sketchcar
