#include "sidecar/security/review.h"

#include "sidecar/http/tls.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

Status review_files(std::string_view section, const TlsFiles& files) {
  if (files == TlsFiles{}) return {};
  const Result<TlsContext> loaded = TlsContext::load(files);
  if (loaded.ok()) return {};
  return make_error(ErrorCode::kInvalidConfig, "{}.tls: {}", section, loaded.error().message);
}

bool has_user_info(std::string_view url) { return url.find('@') != std::string_view::npos; }

Status review_client(std::string_view section, std::string_view url, const ClientSecurity& security) {
  if (const Result<ServerUrl> parsed = ServerUrl::parse(url); url.starts_with("http") && !parsed.ok())
    return make_error(ErrorCode::kInvalidConfig, "{}.url: {}", section, parsed.error().message);
  if (security.has_tls_files() && url.starts_with("http://"))
    return make_error(ErrorCode::kInvalidConfig, "{0}.tls is set, so {0}.url must start with https://",
                      section);
  if (!security.creds_file.empty() && (security.credentials || has_user_info(url)))
    return make_error(ErrorCode::kInvalidConfig, "{0}.creds_file is set, so take out other credentials",
                      section);
  if (security.credentials && has_user_info(url))
    return make_error(ErrorCode::kInvalidConfig, "{0}.auth is set, so take the credentials out of {0}.url",
                      section);
  return review_files(section, security.tls);
}

Status review_role(const Settings& settings) {
  if (settings.hub && settings.upstream)
    return Error{ErrorCode::kInvalidConfig, "--upstream: a hub has no upstream"};
  if (!settings.hub && settings.trust.is_shadow && !settings.upstream)
    return Error{ErrorCode::kInvalidConfig,
                 "trust.mode: shadow serves Prometheus's answers; set upstream.url"};
  return {};
}

Status review_reading(const Settings& settings) {
  const SecuritySettings& security = settings.security;
  if (!settings.upstream || security.read || security.allows_unauthenticated_reads) return {};
  const UpstreamSettings& upstream = *settings.upstream;
  const bool has_credentials = upstream.security.credentials || !upstream.security.tls.cert_file.empty() ||
                               has_user_info(upstream.url);
  if (!has_credentials && security.tenant.empty()) return {};
  return make_error(ErrorCode::kInvalidConfig,
                    "Sketchcar sends {} upstream, so whoever reaches it could read what upstream guards; set "
                    "security.read, or else security.allow_unauthenticated_reads: true",
                    has_credentials ? "credentials" : "a tenant");
}

}  // namespace

Status review_settings(const Settings& settings) {
  RETURN_IF_ERROR(review_role(settings));
  RETURN_IF_ERROR(review_files("security", settings.security.tls));
  if (const auto& to = settings.upstream) RETURN_IF_ERROR(review_client("upstream", to->url, to->security));
  if (const auto& to = settings.transmit)
    RETURN_IF_ERROR(review_client("transmit", to->link.url, to->link.security));
  if (const auto& to = settings.hub) RETURN_IF_ERROR(review_client("hub", to->link.url, to->link.security));
  return review_reading(settings);
}

std::vector<std::string> security_warnings(const Settings& settings) {
  std::vector<std::string> warnings;
  const std::string& host = settings.listen.host;
  if (is_loopback(host)) return warnings;
  const auto warn = [&](std::string_view what, std::string_view key) {
    warnings.push_back(
        fmt::format("listening on {} with no authentication, so whoever reaches it can {}; set security.{}",
                    host, what, key));
  };
  const SecuritySettings& security = settings.security;
  if (!security.read) warn("read", "read");
  if (!settings.hub && !security.write) warn("write samples", "write");
  if (settings.hub && !settings.hub->link.is_nats() && !security.frames) warn("send frames", "frames");
  if (!security.has_tls() && (security.read || security.write || security.frames))
    warnings.push_back(
        fmt::format("listening on {} without TLS, so credentials can be overheard; set security.tls", host));
  return warnings;
}

}  // namespace sketchcar
