#include "sidecar/senders/label_owners.h"

#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/http/url.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

Result<MetricNames> fetch_metrics(HttpClient& upstream, const std::string& selector, Millis since) {
  const Form form{{"match[]", selector}, {"start", format_seconds(std::max<Millis>(0, since))}};
  ASSIGN_OR_RETURN(
      const HttpResponse reply,
      upstream.send({.method = "GET", .target = "/api/v1/label/__name__/values?" + form.encode()}));
  const Json body = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (reply.status != 200 || !body.contains("data")) {
    return make_error(
        reply.status >= 500 || reply.status == 429 ? ErrorCode::kUnavailable : ErrorCode::kUnsupported,
        "upstream {} does not list the metrics that match {} (status {})", upstream.url(), selector,
        reply.status);
  }
  MetricNames metrics;
  for (const Json& metric : body["data"]) {
    if (metric.is_string()) metrics.insert(metric.get<std::string>());
  }
  return metrics;
}

}  // namespace

Result<MetricNames> fetch_owners_of_name(HttpClient& upstream, const std::string& name, Millis since) {
  ASSIGN_OR_RETURN(const Matcher has_label, Matcher::create(name, MatchType::kNotEqual, "", {}));
  return fetch_metrics(upstream, to_promql(Selector{{has_label}}), since);
}

Result<MetricNames> fetch_owners_of_mark(HttpClient& upstream, const Mark& mark, Millis since) {
  return fetch_metrics(upstream, mark.to_string(), since);
}

}  // namespace sketchcar
