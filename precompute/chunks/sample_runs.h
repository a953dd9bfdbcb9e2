#pragma once

#include "promql/model/sample.h"

namespace sketchcar {

void drop_stale_markers(SampleBuffer& samples);

/// Makes one ascending run of the two that start at `first` and at `second`, the latter reaching to the end.
/// Of two samples with one time, that of the first run stays. Takes no time where the runs follow each other.
void join_runs(SampleBuffer& samples, std::size_t first, std::size_t second);

/// Whether join_runs() would change anything.
inline bool runs_overlap(std::span<const Millis> times, std::size_t first, std::size_t second) {
  return first != second && second != times.size() && times[second - 1] >= times[second];
}

}  // namespace sketchcar
