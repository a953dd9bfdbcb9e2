#pragma once

#include <map>
#include <string>
#include <vector>

#include "sidecar/upstream/prometheus_config.h"

namespace sketchcar {

/// The relabelling rules that may act on the stream to a sidecar on `port`: those of the entries that name
/// its port and write route. Where none does, as behind a port mapping, any entry may be the one.
std::vector<RelabelRule> rules_feeding(const std::vector<RemoteWriteEntry>& entries, int port);

/// Snapshots hold this text, so its wording must stay.
std::string describe(const std::vector<RelabelRule>& rules);

/// Those of `metrics` of which `rules` may drop, change or add a series, each with the reason.
/// It errs only toward listing a metric.
std::map<std::string, std::string> relabeled_metrics(const std::vector<RelabelRule>& rules,
                                                     const std::vector<std::string>& metrics);

}  // namespace sketchcar
