#pragma once

#include "sidecar/engine/forwarding_rules.h"
#include "sidecar/http/query.h"

namespace sketchcar {

/// Fails, with the reason, if no part of the answer to `asked` may be computed here.
Status check_forwarding(const ForwardingRules& rules, const QueryParameters& asked, const Dialect& server);

}  // namespace sketchcar
