#pragma once

#include <optional>

#include "precompute/store.h"
#include "sidecar/upstream/facts.h"

namespace sketchcar {

/// Tells the store how long upstream's samples may take, and when its remote write queues start anew.
/// One thread at a time.
class Delivery {
 public:
  /// `port` is the one that upstream writes to. `store` must outlive this.
  Delivery(Store& store, int port, Millis allowed_lateness)
      : store_(store), port_(port), allowed_lateness_(allowed_lateness) {}

  void read(const UpstreamFacts& facts);

 private:
  Store& store_;
  const int port_;
  const Millis allowed_lateness_;
  std::optional<UpstreamFacts> last_;
};

}  // namespace sketchcar
