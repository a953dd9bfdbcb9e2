#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "sidecar/http/message.h"

namespace sketchcar {

struct HttpRoute {
  std::string_view methods;  ///< "GET, POST"
  std::string_view path;     ///< A segment "*" stands for any one segment.
  std::function<HttpResponse(const HttpRequest&)> handler;
};

/// Gives `request`, with its path normalised, to the first route for that path. Else 400, 404 or 405.
/// A request that lacks the slash with which its route ends is redirected.
HttpResponse dispatch(const std::vector<HttpRoute>& routes, HttpRequest request);

}  // namespace sketchcar
