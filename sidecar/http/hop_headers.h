#pragma once

#include "sidecar/http/message.h"

namespace sketchcar {

/// `headers` without those that describe one connection or one framing of the body (RFC 9110, 7.6.1).
Headers end_to_end(const Headers& headers);

}  // namespace sketchcar
