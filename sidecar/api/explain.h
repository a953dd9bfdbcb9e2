#pragma once

#include "sidecar/http/message.h"
#include "sidecar/planning/planning.h"

namespace sketchcar {

/// Answers `/sketchcar/v1/explain`: for one query, or with none for the whole running plan.
HttpResponse explain(const Planning& planning, const Engine& engine, const LimitSettings& limits,
                     const HttpRequest& request);

}  // namespace sketchcar
