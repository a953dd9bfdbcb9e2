#pragma once

#include "sidecar/http/message.h"
#include "sidecar/planning/planning.h"

namespace sketchcar {

/// The learned queries of the running plan, as a settings file.
HttpResponse export_learned(const Planning& planning);

}  // namespace sketchcar
