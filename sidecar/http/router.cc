#include "sidecar/http/router.h"

#include <algorithm>

#include "promql/model/splitting.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

bool matches(std::string_view pattern, std::string_view path) {
  while (!pattern.empty() && !path.empty()) {
    const std::string_view wanted = take_until(pattern, '/');
    const std::string_view found = take_until(path, '/');
    if (wanted != found && wanted != "*") return false;
  }
  return pattern.empty() && path.empty();
}

bool allows(std::string_view methods, std::string_view method) {
  while (!methods.empty()) {
    if (trim_blanks(take_until(methods, ',')) == method) return true;
  }
  return false;
}

}  // namespace

HttpResponse dispatch(const std::vector<HttpRoute>& routes, HttpRequest request) {
  const std::size_t written_length = path_of(request.target).size();
  const Result<std::string> path = normalize_path(path_of(request.target));
  if (!path.ok()) return text_response(400, path.error().message);
  const auto route = std::find_if(routes.begin(), routes.end(),
                                  [&](const HttpRoute& candidate) { return matches(candidate.path, *path); });
  if (route == routes.end()) {
    return text_response(
        404, fmt::format("Sketchcar has no route {}, and forwards only Prometheus's read API", *path));
  }
  if (!allows(route->methods, request.method)) {
    HttpResponse response = text_response(405, fmt::format("{} takes only {}", *path, route->methods));
    response.headers.add("Allow", std::string(route->methods));
    return response;
  }
  if (route->path.ends_with('/') && !path_of(request.target).ends_with('/')) {
    // Relative, so that it holds under a proxy's path prefix.
    return redirect_response(path->substr(path->rfind('/') + 1) + '/');
  }
  request.target.replace(0, written_length, *path);
  return route->handler(request);
}

}  // namespace sketchcar
