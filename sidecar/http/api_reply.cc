#include "sidecar/http/api_reply.h"

namespace sketchcar {

bool is_missing_route(const HttpResponse& reply) {
  return reply.status == 404 ||
         (reply.status == 400 && reply.body.find("unsupported path requested") != std::string::npos);
}

std::string text_at(const Json& data, const char* key) {
  const auto found = data.find(key);
  if (found == data.end()) return {};
  return found->is_string() ? found->get<std::string>() : found->dump();
}

Result<Json> fetch_data(HttpClient& upstream, const std::string& target, const Caller& caller) {
  ASSIGN_OR_RETURN(const HttpResponse reply,
                   upstream.send({.method = "GET", .target = target, .caller = caller}));
  if (is_missing_route(reply)) return Json();
  if (reply.status != 200) {
    const ErrorCode code = reply.status < 500 ? ErrorCode::kUnsupported : ErrorCode::kUnavailable;
    return make_error(code, "upstream {} answers {} with status {}: {}", upstream.url(), path_of(target),
                      reply.status, std::string_view(reply.body).substr(0, 200));
  }
  Json body = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (!body.is_object() || !body.contains("data")) {
    return make_error(ErrorCode::kCorrupt, "upstream {} does not answer {} as Prometheus does",
                      upstream.url(), path_of(target));
  }
  return std::move(body["data"]);
}

Result<std::vector<std::string>> fetch_metric_names(HttpClient& upstream, const Form& form) {
  const std::string path = "/api/v1/label/__name__/values";
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, path + '?' + form.encode()));
  if (!data.is_array())
    return make_error(ErrorCode::kUnsupported, "upstream {} does not answer {}", upstream.url(), path);
  std::vector<std::string> names;
  for (const Json& name : data) {
    if (name.is_string()) names.push_back(name.get<std::string>());
  }
  return names;
}

}  // namespace sketchcar
