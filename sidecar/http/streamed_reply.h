#pragma once

#include "sidecar/http/client.h"

namespace sketchcar {

/// As `client.send()`, but a long reply is returned as soon as it has begun, with a `rest` that holds little
/// of it at a time. Dropping the response ends the request. `client` must outlive it.
Result<HttpResponse> send_streamed(HttpClient& client, HttpRequest request);

}  // namespace sketchcar
