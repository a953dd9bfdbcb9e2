#pragma once

#include <optional>

#include "sidecar/engine.h"
#include "sidecar/upstream/own_metrics.h"

namespace sketchcar {

/// Has the times fetched again in which upstream's past may have changed: by a deletion, an import, samples
/// out of order, expiry, or the loss of its data. One thread at a time.
class PastWatch {
 public:
  /// `engine` must outlive this.
  explicit PastWatch(Engine& engine) : engine_(engine) {}

  /// Remote write brings every sample that is dated after `sent_from`, whenever Prometheus gets it.
  void observe(const OwnMetrics& metrics, Millis sent_from, Millis now);

 private:
  TimeSet changes_since(const OwnMetrics& last, const OwnMetrics& metrics, Millis sent_from, Millis now);

  Engine& engine_;
  std::optional<OwnMetrics> last_;
  Millis compacted_at_ = kStartOfTime;
};

}  // namespace sketchcar
