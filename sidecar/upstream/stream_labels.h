#pragma once

#include "config/settings.h"
#include "sidecar/senders/own_stream.h"
#include "sidecar/upstream/facts.h"

namespace sketchcar {

/// How to know upstream's stream to a sidecar on `port`. `facts` must be as upstream gave them, with nothing
/// replaced by the settings. A label of which there is any doubt is left out.
OwnStream own_stream_of(const UpstreamFacts& facts, const IngestSettings& settings, int port);

}  // namespace sketchcar
