#pragma once

#include <map>
#include <string>

#include "precompute/plan.h"
#include "sidecar/http/client.h"
#include "sidecar/upstream/prometheus_config.h"

namespace sketchcar {

/// A series with its own copy of an external label is stored without it. That spoils an edge's own answers
/// but not a hub's, which have the label either way. The exception is a twin: another series, at the same
/// time, that differs only in lacking the label. Remote write sends the two as one. One thread at a time.
class TwinCheck {
 public:
  /// `upstream` must outlive this, and may be null if nothing is asked.
  explicit TwinCheck(HttpClient* upstream) : upstream_(upstream) {}

  /// Whether upstream has shown that `metric` has no twins. Each call asks about the time since the last.
  bool is_clear(const MetricPlan& metric, const ExternalLabels& external_labels, Millis now);
  /// For when the external labels have changed.
  void forget() { records_.clear(); }

 private:
  struct Record {
    TimeRange checked;
    bool has_twins = false;
  };

  HttpClient* upstream_;
  std::map<std::string, Record> records_;
};

}  // namespace sketchcar
