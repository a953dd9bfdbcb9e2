#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "sidecar/engine/forwarding_rules.h"
#include "sidecar/upstream/facts.h"

namespace sketchcar {

/// How far local answers can stand in for those of the upstream that `facts` and `stores` describe.
ForwardingRules forwarding_rules_for(const UpstreamFacts& facts, std::vector<RemoteStore> stores,
                                     const Settings& settings, Millis now);

/// Logs what `rules` mean for the user, where that is not what `before` meant.
void log_changes(const ForwardingRules& before, const ForwardingRules& rules);

}  // namespace sketchcar
