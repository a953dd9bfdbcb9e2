#include "sidecar/security/request_filter.h"

#include <algorithm>

#include "promql/model/ascii.h"
#include "sidecar/api/answers.h"
#include "sidecar/api/errors.h"
#include "sidecar/api/proxy.h"
#include "sidecar/http/authorization.h"
#include "sidecar/http/place.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr const char* kOtherTenant = "the request's X-Scope-OrgID is not this Sketchcar's security.tenant";

enum class Purpose { kHealth, kWrite, kFrames, kPrometheusRead, kOwnQuery, kOwnRead };

// By the same spelling of the path as the router's. Whatever is not known counts as reading.
Purpose purpose_of(const HttpRequest& request) {
  const Result<std::string> normal = normalize_path(path_of(request.target));
  if (!normal.ok()) return Purpose::kOwnRead;
  const std::string& path = *normal;
  if (path == "/-/healthy" || path == "/-/ready") return Purpose::kHealth;
  if (path == "/api/v1/write") return Purpose::kWrite;
  if (path == "/sketchcar/v1/frames") return Purpose::kFrames;
  if (path.starts_with("/api/") || path == "/federate") return Purpose::kPrometheusRead;
  if (path == "/sketchcar/v1/explain" || path == "/sketchcar/v1/published") return Purpose::kOwnQuery;
  return Purpose::kOwnRead;
}

const std::optional<Credentials>& credentials_for(Purpose purpose, const SecuritySettings& security) {
  if (purpose == Purpose::kWrite) return security.write;
  return purpose == Purpose::kFrames ? security.frames : security.read;
}

HttpResponse unauthorized(const Credentials& wanted) {
  const bool is_bearer = wanted.user.empty();
  HttpResponse response = text_response(
      401, fmt::format("this route needs the right {}", is_bearer ? "bearer token" : "user and password"));
  response.headers.add("WWW-Authenticate",
                       fmt::format(R"({} realm="Sketchcar")", is_bearer ? "Bearer" : "Basic"));
  return response;
}

bool names_other_tenant(const Headers& headers, const std::string& tenant) {
  return std::any_of(headers.fields().begin(), headers.fields().end(), [&](const Headers::Field& field) {
    return equals_ignoring_case(field.first, kTenantHeader) && field.second != tenant;
  });
}

// Where reading is open, a reader's Authorization is meant for upstream, unless it is one of the listener's.
void remove_own_credentials(Headers& headers, const SecuritySettings& security) {
  const auto is_own = [&](const Headers::Field& field) {
    return equals_ignoring_case(field.first, kAuthorizationHeader) &&
           (security.read || (security.write && shows(field.second, *security.write)) ||
            (security.frames && shows(field.second, *security.frames)));
  };
  if (std::any_of(headers.fields().begin(), headers.fields().end(), is_own))
    headers.remove(kAuthorizationHeader);
}

}  // namespace

void RequestFilter::open(HttpServer& server, std::function<void(int)> note_refused_write,
                         std::function<void()> note_refused_query) {
  note_refused_query_ = std::move(note_refused_query);
  server.start([this](HttpRequest request) { return admit(std::move(request)); },
               [this](const HttpRequest& head) { return screen(head); },
               [note = std::move(note_refused_write)](const HttpRequest& head, int status) {
                 if (note && head.method == "POST" && purpose_of(head) == Purpose::kWrite) note(status);
               });
}

std::optional<HttpResponse> RequestFilter::screen(const HttpRequest& head) const {
  const Purpose purpose = purpose_of(head);
  if (purpose == Purpose::kHealth) return std::nullopt;
  const std::optional<Credentials>& wanted = credentials_for(purpose, settings_.security);
  if (wanted && !shows(head.headers.get(kAuthorizationHeader), *wanted)) return unauthorized(*wanted);
  const bool can_forward = forward_ && purpose == Purpose::kPrometheusRead;
  if (!can_forward && names_other_tenant(head.headers, settings_.security.tenant)) {
    return text_response(403, kOtherTenant);
  }
  return std::nullopt;
}

HttpResponse RequestFilter::admit(HttpRequest request) {
  remove_own_credentials(request.headers, settings_.security);
  const Purpose purpose = purpose_of(request);
  if (purpose != Purpose::kPrometheusRead && purpose != Purpose::kOwnQuery) return serve_(std::move(request));

  const std::size_t limit = settings_.limits.max_concurrent_queries;
  const Place place(queries_, limit);
  if (!place.is_held()) {
    note_refused_query_();
    return error_response(make_error(ErrorCode::kUnavailable,
                                     "{} queries are in progress, which is limits.max_concurrent_queries",
                                     limit));
  }
  if (!names_other_tenant(request.headers, settings_.security.tenant)) return serve_(std::move(request));
  HttpResponse response = forward_(std::move(request));
  if (response.headers.get(kSourceHeader) == "upstream")
    response.headers.set("X-Sketchcar-Reason", header_text({ErrorCode::kUnsupported, kOtherTenant}));
  return response;
}

}  // namespace sketchcar
