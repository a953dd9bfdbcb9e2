#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sidecar/engine.h"
#include "sidecar/upstream/facts.h"

namespace sketchcar {

/// Keeps an Engine in step with Prometheus: its semantics, its external labels, which metrics its stream
/// carries faithfully, and its restarts. One thread at a time.
class UpstreamWatcher {
 public:
  /// `port` is the one that Prometheus writes to. The references must outlive this.
  UpstreamWatcher(const Settings& settings, int port, HttpClient& upstream, Engine& engine, Clock clock);

  /// Asks once, and returns how long to wait before the next time.
  Millis poll();

 private:
  Status follow();
  Status refresh_facts();
  Status find_ambiguous_metrics();
  void publish();

  const Settings& settings_;
  const int port_;
  HttpClient& upstream_;
  Engine& engine_;
  const Clock clock_;

  std::optional<std::string> run_stamp_;  // As of the last poll that succeeded.
  bool stamp_just_changed_ = false;
  Millis trusted_until_;  // The stream lost nothing before this, even if Prometheus has since restarted.
  std::optional<UpstreamFacts> facts_;
  std::vector<RelabelRule> rules_;
  Plan plan_;
  std::map<std::string, std::string> ambiguous_;  // Metrics that own an external label, with the reason.
  Millis next_ambiguity_check_ = kStartOfTime;
  bool has_news_ = false;
  bool state_is_tainted_ = false;
  std::string last_error_;
};

}  // namespace sketchcar
