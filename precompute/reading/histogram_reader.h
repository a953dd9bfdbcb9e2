#pragma once

#include "precompute/reading/metric_read.h"

namespace sketchcar {

struct MixedReadOptions {
  bool may_be_unfinished = false;  ///< As for a StoredSeries.
  bool is_awaited = false;         ///< As in MetricRead.
};

/// As Source::read_mixed(), for one metric whose samples are held.
Status read_mixed_metric(MetricView metric, const MixedRead& request, MixedReadOptions options,
                         Source::TakeMixed take);

}  // namespace sketchcar
