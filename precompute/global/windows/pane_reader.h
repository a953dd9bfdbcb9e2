#pragma once

#include "precompute/global/stream_copy.h"
#include "promql/eval/source.h"

namespace sketchcar {

/// Gives `sink` a row for each series or group of a stream of panes that `view` selects. Requires that the
/// stream has the times of `windows`.
Result<Doubt> read_panes(const StreamCopy& copy, const TableView& view, const WindowFunction& function,
                         const Windows& windows, Precision precision, RowSink& sink);

/// Merges the windows of a stream of kSketchWindows: into the sums of its keys, or into one HyperLogLog at
/// each step. Fails where a range cuts a window, or the gate has held some of one back.
Result<Piece> read_sketch_windows(const StreamCopy& copy, const Windows& windows);

/// The ends of the tumbling windows of `length` that `range` touches.
inline Grid units_touching(TimeRange range, Millis length) {
  return Grid::multiples(length, {range.first, ceil_to(range.last, length)});
}

}  // namespace sketchcar
