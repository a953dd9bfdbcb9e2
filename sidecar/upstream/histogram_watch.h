#pragma once

#include <set>
#include <string>

#include "precompute/store.h"
#include "sidecar/http/client.h"
#include "sidecar/upstream/own_metrics.h"

namespace sketchcar {

/// By default, Prometheus's remote write leaves out native histograms, so a new metric of those would go
/// unseen. While Prometheus takes some and sends none, this asks it for its metrics' names. One thread at a
/// time.
class HistogramWatch {
 public:
  /// The references must outlive this.
  HistogramWatch(HttpClient& upstream, Store& store) : upstream_(upstream), store_(store) {}

  void observe(const OwnMetrics& own, Millis now);

 private:
  HttpClient& upstream_;
  Store& store_;
  double appended_ = 0;  // When the names were last read.
  double dropped_ = 0;
  std::set<std::string> names_;
};

}  // namespace sketchcar
