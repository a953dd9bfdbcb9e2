#pragma once

#include <vector>

#include "sidecar/http/router.h"

namespace sketchcar {

/// Adds the page at `/sketchcar/`, its files, and a redirect to it from `/`.
void add_page_routes(std::vector<HttpRoute>& routes);

}  // namespace sketchcar
