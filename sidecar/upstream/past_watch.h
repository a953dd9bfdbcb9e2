#pragma once

#include <optional>

#include "sidecar/engine/engine.h"
#include "sidecar/upstream/own_metrics.h"

namespace sketchcar {

/// Has the times fetched again in which upstream's past may have changed: by a deletion, an import, samples
/// out of order, expiry, or the loss of its data. One thread at a time.
class PastWatch {
 public:
  /// `engine` must outlive this.
  explicit PastWatch(Engine& engine) : engine_(engine) {}

  /// Remote write brings every sample that is dated after `sent_from`, whenever Prometheus gets it.
  /// `asking` runs from before the request for `metrics` until now.
  void observe(const OwnMetrics& metrics, Millis sent_from, TimeRange asking);

 private:
  void note_series_created(const OwnMetrics& metrics, TimeRange asking);
  bool may_have_changed_anywhere(UpstreamPast known, const OwnMetrics& metrics, Millis now);

  Engine& engine_;
  std::optional<OwnMetrics> last_;
  double blocks_expected_ = 0;  // From compactions that have been counted, until `compacted_at_` is long ago.
  Millis compacted_at_ = kStartOfTime;
  Millis head_cut_at_ = kStartOfTime;
  Millis series_created_at_ = kEndOfTime;  // At the latest.
};

}  // namespace sketchcar
