#pragma once

#include <string>
#include <vector>

#include "precompute/exclusions.h"
#include "sidecar/upstream/prometheus_config.h"

namespace sketchcar {

bool names_port(const RemoteWriteEntry& entry, int port);
/// Whether `entry` names the port and the write route of a sidecar on `port`.
bool writes_to(const RemoteWriteEntry& entry, int port);

/// The relabelling rules that may act on the stream to a sidecar on `port`: those of the entries that name
/// its port and write route. Where none does, as behind a port mapping, any entry may be the one.
std::vector<RelabelRule> rules_feeding(const std::vector<RemoteWriteEntry>& entries, int port);

/// The manifest holds this text, so its wording must stay.
std::string describe(const std::vector<RelabelRule>& rules);

/// Says of which metrics `rules` may drop, change or add a series. It errs only toward listing one.
Exclusions::Rule relabeled_metrics(const std::vector<RelabelRule>& rules);

}  // namespace sketchcar
