#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "sidecar/cli/doctor_sample.h"
#include "sidecar/upstream/facts.h"
#include "sidecar/upstream/fidelity.h"
#include "sidecar/upstream/own_metrics.h"

namespace sketchcar {

/// All that the doctor learns from upstream. Of an agent, only what its flags and configuration tell.
struct Survey {
  UpstreamFacts facts;
  bool is_agent = false;
  std::optional<Millis> flush_deadline;
  std::optional<Millis> retention;        ///< Upstream's own, where that is by time alone.
  std::optional<RemoteWriteEntry> entry;  ///< The one that writes to `Settings::listen`.
  std::optional<OwnMetrics> own;
  std::vector<RemoteStore> stores;
  Status access;  ///< Fails where a proxy refuses or confines Sketchcar's own requests.

  std::vector<std::string> held;  ///< The metrics that would be kept. The next two have the others.
  Exclusions::Reasons relabeled;
  Exclusions::Reasons ambiguous;

  Status remote_read;
  std::optional<Footprint> footprint;  ///< Of `held`. Nothing without remote read, a head or a sample.
  Millis history = 0;                  ///< From upstream's oldest sample to its newest.
};

/// Reads status routes, lists of names and a sample, and runs no query that reads a series. Fails where
/// upstream is out of reach, or will not tell what it is.
Result<Survey> survey_upstream(HttpClient& upstream, const Settings& settings, Millis now);

}  // namespace sketchcar
