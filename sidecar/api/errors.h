#pragma once

#include "promql/model/result.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// `error` in the shape that Prometheus's API gives its own: 400, 503, or else 422.
HttpResponse error_response(const Error& error);

}  // namespace sketchcar
