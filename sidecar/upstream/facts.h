#pragma once

#include <optional>
#include <string>
#include <vector>

#include "promql/model/dialect.h"
#include "sidecar/http/client.h"
#include "sidecar/upstream/prometheus_config.h"

namespace sketchcar {

/// What Prometheus says about itself.
struct UpstreamFacts {
  Dialect dialect;
  ExternalLabels external_labels;
  std::vector<RemoteWriteEntry> remote_writes;
  Millis scrape_interval = kMinute;  ///< The global one.
  Millis longest_scrape_timeout = 10 * kSecond;
  std::string started_at;
  std::optional<Millis> configured_at;  ///< By its last start or reload.
  bool shows_version = false;
  bool shows_config = false;
  bool shows_flags = false;
  bool has_remote_read = true;  ///< False only for another product.
  std::string other_product;    ///< Such as "Grafana Mimir". Empty for Prometheus, and where it is not known.
  std::string unknown_version;  ///< Prometheus's, if its major version is not known here.
  std::string unsafe_features;  ///< The feature flags that are not known to be safe, with commas between.
  std::vector<RemoteReadEntry> remote_reads;
  std::optional<Millis> min_block_duration;
  std::vector<std::string> assumptions;  ///< What it would not say, and what stands in for that.
};

// These fail if upstream is unreachable, refuses, or sends something else. A 404 is no failure,
// unless the query API is missing too.

/// Whatever a missing route would have told comes from `assumed`.
Result<UpstreamFacts> fetch_facts(HttpClient& upstream, const Dialect& assumed);

/// A text that changes whenever Prometheus starts or reloads. Empty if it will not say.
Result<std::string> fetch_run_stamp(HttpClient& upstream);

}  // namespace sketchcar
