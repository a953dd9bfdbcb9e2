#pragma once

#include <vector>

#include "sidecar/engine/forwarding_rules.h"
#include "sidecar/http/client.h"
#include "sidecar/upstream/facts.h"

namespace sketchcar {

/// How far each store of upstream's `remote_read` reaches now; that moves as upstream's oldest block goes.
/// Where upstream does not show enough to tell, a store reaches all times. Fails only if upstream is out of
/// reach, and asks nothing unless some entry lacks `read_recent`.
Result<std::vector<RemoteStore>> fetch_remote_stores(HttpClient& upstream, const UpstreamFacts& facts);

}  // namespace sketchcar
