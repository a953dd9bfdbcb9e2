#pragma once

#include <map>
#include <optional>
#include <string>

#include "promql/model/time.h"
#include "sidecar/http/client.h"

namespace sketchcar {

/// What Prometheus says of its head, which holds the last one to three hours.
struct HeadStats {
  double series = 0;
  TimeRange span;                         ///< Empty until it has a sample.
  std::map<std::string, double> largest;  ///< The series of each of the ten metrics that have most.
};

/// Nothing if upstream will not say.
std::optional<HeadStats> fetch_head_stats(HttpClient& upstream);

}  // namespace sketchcar
