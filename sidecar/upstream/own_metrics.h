#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "promql/model/time.h"
#include "sidecar/storage/findings.h"

namespace sketchcar {

/// One remote write queue. The counts take in native histograms.
struct QueueCounts {
  std::string url;
  double attempted = 0;  ///< Counted as each request leaves, so a retry counts again.
  double pending = 0;    ///< In a batch or a request.
  double retried = 0;
  double failed = 0;   ///< Refused for good.
  double too_old = 0;  ///< Dropped under `sample_age_limit`.
};

/// What Prometheus's own `/metrics` say of its remote write, and of changes to its past.
struct OwnMetrics {
  double run = 0;  ///< Changes with each start and reload, either of which may reset the queues' counts.
  std::map<std::string, QueueCounts> queues;  ///< By name and URL.
  UpstreamPast past;                          ///< Without `seen_at`.
  double head_truncations = 0;
  double out_of_order_samples = 0;
  std::map<double, double> out_of_order_ages;  ///< How many were at most so many seconds old.
  bool shows_storage = false;
  std::optional<Millis> newest_time;
  std::optional<Millis> head_min_time;
  std::optional<double> head_series;
  std::optional<double> series_created;
  double histograms_appended = 0;
  double custom_histograms_dropped = 0;  ///< By any queue of remote write 1.0, since 3.7.
};

/// Reads Prometheus's text format, and passes over whatever it does not understand.
OwnMetrics parse_own_metrics(std::string_view text);

}  // namespace sketchcar
