#include "sidecar/api/proxy.h"

#include "sidecar/api/errors.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/http/hop_headers.h"
#include "sidecar/http/streamed_reply.h"
#include "sidecar/http/url.h"

namespace sketchcar {

Proxy::Proxy(HttpClient* upstream, std::string_view pseudonym)
    : upstream_(upstream), via_(fmt::format("1.1 {} (sketchcar)", pseudonym)) {}

HttpResponse Proxy::forward(const HttpRequest& request) const {
  if (upstream_ == nullptr) {
    return error_response(make_error(ErrorCode::kUnsupported,
                                     "only Prometheus can answer {}, and upstream.url is not set",
                                     path_of(request.target)));
  }
  const std::string_view via = request.headers.get("Via");
  if (via.find(via_) != std::string_view::npos) {
    return error_response(make_error(ErrorCode::kUnavailable,
                                     "upstream {} leads back to this Sketchcar; set it to Prometheus's URL",
                                     upstream_->url()));
  }
  HttpRequest outgoing{request.method, request.target, end_to_end(request.headers), request.body,
                       caller_of(request)};
  outgoing.headers.set("Via", via.empty() ? via_ : fmt::format("{}, {}", via, via_));

  Result<HttpResponse> reply = send_streamed(*upstream_, std::move(outgoing));
  HttpResponse response = reply.ok() ? *std::move(reply) : error_response(reply.error());
  response.headers = end_to_end(response.headers);
  response.headers.set(kSourceHeader, "upstream");
  return response;
}

HttpResponse Proxy::build_info(const HttpRequest& request, PrometheusVersion version) const {
  if (upstream_ != nullptr) return forward(request);
  return json_response(200, fmt::format(R"({{"status":"success","data":{{"version":"{}.{}.0","revision":"",)"
                                        R"("branch":"","buildUser":"","buildDate":"","goVersion":""}}}})",
                                        version.major, version.minor));
}

}  // namespace sketchcar
