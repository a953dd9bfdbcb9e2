#include "sidecar/api/cors.h"

#include "promql/model/ascii.h"
#include "sidecar/api/proxy.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr std::chrono::seconds kRuleLifetime(5);
constexpr std::chrono::seconds kPatience(1);
constexpr std::size_t kMaxRules = 256;
constexpr std::size_t kMaxKeyBytes = 2048;

// No page needs to write, and Sketchcar's own routes are for its own page.
bool is_shared(std::string_view target) {
  const Result<std::string> path = normalize_path(path_of(target));
  return path.ok() && path->starts_with("/api/v1/") && *path != "/api/v1/write";
}

bool is_about_cors(std::string_view name) {
  constexpr std::string_view kPrefix = "Access-Control-";
  return equals_ignoring_case(name.substr(0, kPrefix.size()), kPrefix);
}

// A browser's carries no credentials, so the reply holds for every caller.
HttpRequest preflight_for(const HttpRequest& request) {
  HttpRequest preflight{.method = "OPTIONS", .target = "/api/v1/query", .caller = request.caller};
  preflight.caller.deadline = Caller::Steady::now() + kPatience;
  preflight.headers.add("Origin", std::string(request.headers.get("Origin")));
  const std::string_view method = request.headers.get("Access-Control-Request-Method");
  preflight.headers.add("Access-Control-Request-Method",
                        method.empty() ? request.method : std::string(method));
  if (const std::string_view names = request.headers.get("Access-Control-Request-Headers"); !names.empty())
    preflight.headers.add("Access-Control-Request-Headers", std::string(names));
  return preflight;
}

Headers cors_headers_of(const HttpResponse& reply) {
  Headers headers;
  for (const auto& [name, value] : reply.headers.fields()) {
    if (reply.status / 100 == 2 && is_about_cors(name)) headers.add(name, value);
  }
  return headers;
}

}  // namespace

HttpResponse Cors::serve(const HttpServer::Handler& handler, HttpRequest request) {
  const bool has_origin = !request.headers.get("Origin").empty();
  const bool is_preflight = request.method == "OPTIONS";
  if ((!has_origin && !is_preflight) || !is_shared(request.target)) return handler(std::move(request));
  if (!has_origin) return {.status = 204};

  const HttpRequest preflight = preflight_for(request);
  HttpResponse response = is_preflight ? HttpResponse{.status = 204} : handler(std::move(request));
  if (response.headers.get(kSourceHeader) == "upstream") return response;
  const Headers allowed = headers_for(preflight);
  for (const auto& [name, value] : allowed.fields()) response.headers.add(name, value);
  response.headers.add("Vary", "Origin");
  return response;
}

Headers Cors::headers_for(const HttpRequest& preflight) {
  if (upstream_ == nullptr) {
    return {{"Access-Control-Allow-Origin", "*"},
            {"Access-Control-Allow-Methods", "GET, POST, OPTIONS"},
            {"Access-Control-Allow-Headers", "Accept, Authorization, Content-Type, Origin"},
            {"Access-Control-Expose-Headers", "Date"}};
  }
  std::string key;
  for (const auto& [name, value] : preflight.headers.fields()) key.append(value).append("\n");
  if (key.size() > kMaxKeyBytes) return {};
  std::unique_lock lock(mutex_);
  if (const auto known = rules_.find(key);
      known != rules_.end() && Caller::Steady::now() < known->second.stale_at)
    return known->second.headers;
  lock.unlock();

  const Result<HttpResponse> reply = upstream_->send(preflight);
  lock.lock();
  if (rules_.size() >= kMaxRules && !rules_.contains(key)) rules_.erase(rules_.begin());
  Rule& rule = rules_[key];
  // Through an outage, each origin keeps the access that it last had.
  if (reply.ok() && reply->status < 500) rule.headers = cors_headers_of(*reply);
  if (!preflight.caller.has_left()) rule.stale_at = Caller::Steady::now() + kRuleLifetime;
  return rule.headers;
}

}  // namespace sketchcar
