#pragma once

#include <map>
#include <string>
#include <vector>

#include "precompute/plan.h"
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

/// Works out which planned metrics the stream does not carry faithfully. One thread at a time.
class FidelityCheck {
 public:
  /// `upstream` may be null, and must outlive this.
  explicit FidelityCheck(HttpClient* upstream) : upstream_(upstream) {}

  /// Each such metric, with the reason. Asks upstream about the metrics that are new, and about all of them
  /// once is_due().
  Result<std::map<std::string, std::string>> unfaithful_metrics(const StreamFacts& facts, const Plan& plan,
                                                                Millis now);
  /// The metrics that own an external label, each with the reason that is given where there is no other.
  const std::map<std::string, std::string>& ambiguous() const { return ambiguous_; }
  bool is_due(Millis now) const { return now >= next_check_; }
  /// For when the stream's labels have changed.
  void forget() { *this = FidelityCheck(upstream_); }

 private:
  Status find_ambiguous_metrics(const ExternalLabels& external_labels, const Plan& plan, Millis now);

  HttpClient* upstream_;
  std::map<std::string, std::string> ambiguous_;  // Metrics that own an external label, with the reason.
  std::map<std::string, Millis> checked_history_;
  Millis next_check_ = kStartOfTime;
};

}  // namespace sketchcar
