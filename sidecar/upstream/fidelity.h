#pragma once

#include <map>
#include <string>
#include <vector>

#include "precompute/exclusions.h"
#include "promql/model/dialect.h"
#include "sidecar/engine/forwarding_rules.h"
#include "sidecar/http/client.h"
#include "sidecar/upstream/prometheus_config.h"

namespace sketchcar {

/// What decides the meaning of queries, and how the stream differs from what Prometheus holds.
struct StreamFacts {
  Dialect dialect;
  ExternalLabels external_labels;
  std::vector<RelabelRule> rules;
  ForwardingRules forwarding;

  bool labels_like(const StreamFacts& other) const {
    return external_labels == other.external_labels && rules == other.rules;
  }
  friend bool operator==(const StreamFacts&, const StreamFacts&) = default;
};

/// Says which metrics a stream does not carry faithfully. `ambiguous` is as a FidelityCheck has found it.
Exclusions::Rule unfaithful_metrics(const StreamFacts& facts, Exclusions::Reasons ambiguous);

/// Finds the metrics that have an external label as one of their own. One thread at a time.
class FidelityCheck {
 public:
  /// `upstream` may be null, and must outlive this.
  explicit FidelityCheck(HttpClient* upstream) : upstream_(upstream) {}

  /// Asks about all of upstream's history the first time, and then about its newest part if that is due.
  Status refresh(const StreamFacts& facts, Millis now);
  /// Each with the reason.
  const Exclusions::Reasons& ambiguous() const { return ambiguous_; }
  /// Starts afresh from what an earlier process found, or from nothing when the stream's labels have changed.
  void reset(Exclusions::Reasons ambiguous = {});

 private:
  HttpClient* upstream_;
  Exclusions::Reasons ambiguous_;
  Millis checked_at_ = kStartOfTime;
};

}  // namespace sketchcar
