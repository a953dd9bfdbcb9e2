#pragma once

#include <map>
#include <optional>
#include <string>

#include "optimizer/profile.h"

namespace sketchcar {

/// What has been measured. A metric is keyed by its name, and an expression by its canonical text.
struct Statistics {
  std::map<std::string, MetricProfile> metrics;
  std::map<std::string, ResultProfile> sizes;  ///< Only `groups`, and measured over shortened windows.
  std::map<std::string, ResultProfile> values;
  std::optional<double> active_series;
  Forwarding forwarding;
};

/// Why a plan that was made from `planned` deserves another look now that `latest` is known, or nothing.
/// That is when a statistic is new, has doubled or halved, or has moved at all against a guarantee that
/// rests on it: only the optimizer knows how much slack that guarantee has.
std::optional<std::string> find_drift(const Statistics& planned, const Statistics& latest);

/// Whether two positive quantities differ by enough to matter to costs.
bool has_drifted(double before, double after);

}  // namespace sketchcar
