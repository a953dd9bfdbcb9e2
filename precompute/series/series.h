#pragma once

#include <vector>

#include "precompute/panes/pane_run.h"
#include "precompute/samples/sample_log.h"
#include "precompute/series/locks.h"
#include "precompute/write_batch.h"
#include "promql/model/labels.h"

namespace sketchcar {

struct Metric;

/// Everything that is kept for one series. What a write touches comes first, to share a cache line.
struct Series {
  Series(Metric* owner, Labels identity) : metric(owner), labels(std::move(identity)) {}

  Metric* const metric;
  mutable SpinLock lock;  ///< Guards `samples` and `panes`.
  SampleLog samples;
  PaneStack panes;
  const Labels labels;
  std::vector<SeriesKey> keys;  ///< Its entries in the key index, under that index's lock.
};

}  // namespace sketchcar
