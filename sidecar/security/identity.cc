#include "sidecar/security/identity.h"

#include <openssl/sha.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "promql/model/ascii.h"
#include "promql/model/splitting.h"
#include "sidecar/http/hop_headers.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxCallerBytes = 32 << 10;

// A name that ends with a dash stands for all that begin so. One that is missing here costs only probes.
// clang-format off
constexpr std::string_view kImpersonalHeaders[] = {
    // The form of the request and of its answer.
    "accept", "accept-", "cache-control", "content-", "date", "pragma", "priority", "referer", "sec-fetch-",
    "upgrade-insecure-requests", "x-prometheus-scrape-timeout-seconds", "x-sketchcar-",
    // Which panel or rule of Grafana's is asking.
    "http_x-rule-", "x-cache-skip", "x-dashboard-", "x-grafana-from-expr", "x-grafana-referer", "x-panel-",
    "x-query-group-id", "x-rule-",
    // Traces and request ids.
    "b3", "baggage", "cf-ray", "request-id", "sentry-trace", "traceparent", "tracestate", "uber-trace-id",
    "x-amzn-trace-id", "x-b3-", "x-cloud-trace-context", "x-correlation-id", "x-datadog-",
    "x-envoy-attempt-count", "x-envoy-expected-rq-timeout-ms", "x-grafana-request-id",
    "x-grafana-signed-request-id", "x-request-id", "x-request-start"};

constexpr std::string_view kImpersonalParameters[] = {
    "_", "end", "format", "limit", "lookback_delta", "match[]", "query", "sketchcar_answer", "start", "stats",
    "step", "time", "timeout"};
// clang-format on

bool is_impersonal_header(std::string_view name) {
  return std::ranges::any_of(kImpersonalHeaders, [name](std::string_view known) {
    return known.ends_with('-') ? name.starts_with(known) : name == known;
  });
}

Headers personal_headers(const Headers& all) {
  const Headers passed_on = end_to_end(all);
  std::vector<Headers::Field> fields;
  for (auto [name, value] : passed_on.fields()) {
    std::ranges::transform(name, name.begin(), to_lower);
    if (!is_impersonal_header(name)) fields.emplace_back(std::move(name), std::move(value));
  }
  // Values of one name stay in order, since a proxy may heed only the first or the last.
  std::ranges::stable_sort(fields, {}, &Headers::Field::first);
  Headers headers;
  for (auto& [name, value] : fields) headers.add(std::move(name), std::move(value));
  return headers;
}

/// Stops once there are too many bytes for a caller.
std::string personal_parameters(std::string_view encoded) {
  std::string kept;
  while (!encoded.empty() && kept.size() <= kMaxCallerBytes) {
    const std::string_view field = take_until(encoded, '&').substr(0, kMaxCallerBytes + 1);
    const Result<std::string> name = percent_decode(field.substr(0, field.find('=')));
    if (field.empty() || (name.ok() && std::ranges::count(kImpersonalParameters, *name) > 0)) continue;
    if (!kept.empty()) kept += '&';
    kept += field;
  }
  return kept;
}

bool has_form(const HttpRequest& request) {
  std::string_view type = request.headers.get("Content-Type");
  return request.method == "POST" && request.headers.get("Content-Encoding").empty() &&
         equals_ignoring_case(trim_blanks(take_until(type, ';')), "application/x-www-form-urlencoded");
}

}  // namespace

Result<Identity> Identity::of(const HttpRequest& request) {
  if (!request.body.empty() && !has_form(request))
    return Error{ErrorCode::kUnsupported, "the request's body is not a URL-encoded form"};
  Identity caller{personal_headers(request.headers), personal_parameters(query_of(request.target)),
                  personal_parameters(request.body)};
  std::size_t bytes = caller.url_parameters.size() + caller.form_parameters.size();
  for (const auto& [name, value] : caller.headers.fields()) bytes += name.size() + value.size();
  if (bytes <= kMaxCallerBytes) return caller;
  return make_error(ErrorCode::kTooLarge, "the request has over {} KiB of headers and unknown parameters",
                    kMaxCallerBytes >> 10);
}

Identity::Digest Identity::digest() const {
  std::string text;
  const auto add = [&text](std::string_view part) { text += fmt::format("{}:{}", part.size(), part); };
  add(url_parameters);
  add(form_parameters);
  for (const auto& [name, value] : headers.fields()) {
    add(name);
    add(value);
  }
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

}  // namespace sketchcar
