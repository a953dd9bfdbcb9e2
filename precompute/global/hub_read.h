#pragma once

#include "precompute/global/edge_copy.h"
#include "promql/eval/source.h"

namespace sketchcar {

/// One edge's part in a read of one stream.
struct Contribution {
  const std::string* id = nullptr;
  const EdgeCopy* edge = nullptr;
  const StreamCopy* copy = nullptr;
  TimeSet times;   ///< Where it takes part: the evaluation times of points, or the ends of windows.
  TableView view;  ///< Which of its rows count.

  bool has(Millis time) const { return times.contains({time, time}); }
  /// How far the true state of the unit at `time` may have moved from the copy.
  double epsilon_of(Millis time) const {
    return time > edge->times().front && copy->open_units.contains({time, time}) ? copy->epsilon : 0;
  }
};

/// The ends of the tumbling windows of `length` that `range` touches.
inline Grid units_touching(TimeRange range, Millis length) {
  return Grid::multiples(length, {range.first, ceil_to(range.last, length)});
}

/// Merges the edges' points into the value of `expr`, which each contribution's view serves.
Result<Matrix> read_points(const StreamPlan& stream, std::span<const Contribution> edges, const Expr& expr,
                           const Grid& grid);

/// Gives `sink` a row for each series or group of a stream of panes.
Result<Doubt> read_panes(const StreamPlan& stream, std::span<const Contribution> edges,
                         const WindowFunction& function, const Windows& windows, Precision precision,
                         RowSink& sink);

/// Merges the sketches of a kSketchWindows stream into the value of its expression over other windows.
Result<Matrix> read_sketches(const StreamPlan& stream, std::span<const Contribution> edges,
                             const Windows& windows);

/// Fails if two of `edges` may count the same series in one of the units whose times lie in `units`.
Status check_origins(std::span<const Contribution> edges, TimeRange units);

/// For a series that several edges send under the same labels.
Error twice_sent(const Labels& labels);

}  // namespace sketchcar
