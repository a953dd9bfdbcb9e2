#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sidecar/engine/engine.h"
#include "sidecar/planning/planning.h"
#include "sidecar/upstream/delivery.h"
#include "sidecar/upstream/feed_check.h"

namespace sketchcar {

/// Tells Planning of Prometheus's semantics, external labels and write relabelling, and the Engine of its
/// restarts. One thread at a time.
class UpstreamWatcher {
 public:
  /// `port` is the one that Prometheus writes to. The references must outlive this.
  UpstreamWatcher(const Settings& settings, int port, HttpClient& upstream, Engine& engine,
                  Planning& planning, const Metrics& metrics, Clock clock);

  /// Asks once, and returns how long to wait before the next time.
  Millis poll();

 private:
  Status follow();
  Status refresh_facts();
  Status refresh_forwarding();  // Requires `facts_`.

  const Settings& settings_;
  const int port_;
  HttpClient& upstream_;
  Engine& engine_;
  Planning& planning_;
  const Metrics& metrics_;
  const Clock clock_;
  FeedCheck feed_check_;
  Delivery delivery_{engine_.store(), port_, settings_.ingest.allowed_lateness};

  std::optional<std::string> run_stamp_;       // As of the last poll that succeeded.
  std::optional<std::string> compared_start_;  // Of the server whose samples were last compared.
  bool stamp_just_changed_ = false;
  Millis trusted_until_;  // The stream lost nothing before this, even if Prometheus has since restarted.
  UpstreamFacts described_;
  std::optional<StreamFacts> facts_;
  OwnStream own_stream_;
  std::vector<std::string> assumptions_;
  std::string last_error_;
};

}  // namespace sketchcar
