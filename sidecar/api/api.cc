#include "sidecar/api/api.h"

#include <chrono>

#include "precompute/query_shape.h"
#include "promql/model/seconds.h"
#include "sidecar/api/answers.h"
#include "sidecar/api/explain.h"
#include "sidecar/api/redaction.h"
#include "sidecar/page/page.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

HttpResponse take_write(Engine& engine, Metrics& metrics, const HttpRequest& request) {
  HttpResponse response = engine.write(request);
  metrics.count_write(response.status);
  if (response.status >= 400) log_debug("a write got status {}: {}", response.status, response.body);
  return response;
}

std::set<std::string> planned_shapes(const Engine& engine) {
  std::set<std::string> shapes;
  const std::shared_ptr<const EngineSetup> setup = engine.setup();
  if (!setup) return shapes;
  for (const PlannedQuery& query : setup->plan.queries) {
    if (query.expr && !query.why_forwarded) shapes.insert(query_shape(*query.expr));
  }
  return shapes;
}

}  // namespace

Api::Api(const Settings& settings, Engine& engine, const Planning& planning, const Proxy& proxy,
         Metrics& metrics, const Clock& clock)
    : proxy_(proxy),
      metrics_(metrics),
      ledger_([&engine] { return planned_shapes(engine); }),
      auditor_(
          settings, engine, proxy.upstream(), ledger_,
          [this](const auto&... asked) { return queries_.evaluate_here(asked...); }, clock),
      queries_(settings, engine, proxy, auditor_, metrics, clock),
      look_ups_(settings, engine, proxy, clock),
      named_queries_(
          settings, [this](const HttpRequest& asked) { return handle(asked); }, clock),
      status_(settings, engine, planning, proxy.upstream(), metrics, clock) {
  listen([this](const QueryEvent& event) { ledger_.record(event); });

  using In = const HttpRequest&;
  const auto forward = [&proxy](In request) { return proxy.forward(request); };
  const PrometheusVersion version = configured_dialect(settings).version;

  routes_ = {
      {"POST", "/api/v1/write", [&engine, &metrics](In in) { return take_write(engine, metrics, in); }},
      {"GET, POST", "/api/v1/query", [this](In in) { return query(in, QueryKind::kInstant); }},
      {"GET, POST", "/api/v1/query_range", [this](In in) { return query(in, QueryKind::kRange); }},
      {"GET, POST", "/api/v1/labels", [this](In in) { return look_up(in, LookUp::Kind::kLabelNames); }},
      {"GET", "/api/v1/label/*/values", [this](In in) { return look_up(in, LookUp::Kind::kLabelValues); }},
      {"GET, POST", "/api/v1/series", [this](In in) { return look_up(in, LookUp::Kind::kSeries); }},

      {"GET, HEAD", "/-/healthy", [](In) { return text_response(200, "Sketchcar is healthy."); }},
      {"GET, HEAD", "/-/ready", [this](In) { return status_.ready(); }},
      {"GET", "/metrics", [this](In in) { return own_metrics(in); }},
      {"GET", "/sketchcar/v1/status", [this](In in) { return own_status(in); }},
  };
  add_private_route({"GET", "/sketchcar/v1/published", [this](In in) { return named_queries_.scrape(in); }});
  add_private_route({"GET", "/sketchcar/v1/queries", [this](In) {
                       auditor_.note_reader();
                       return json_response(200, to_json(ledger_));
                     }});
  add_private_route({"GET, POST", "/sketchcar/v1/explain", [&planning, &engine, &settings](In in) {
                       return explain(planning, engine, settings.limits, in);
                     }});

  // Nothing but what is listed reaches upstream, which keeps its admin, lifecycle and write routes shut.
  upstream_routes_ = {
      {"GET, POST", "/api/v1/query", forward},
      {"GET, POST", "/api/v1/query_range", forward},
      {"GET", "/api/v1/status/buildinfo", [&proxy, version](In in) { return proxy.build_info(in, version); }},
      {"GET", "/api/v1/status/*", forward},
      {"GET", "/api/v1/status/tsdb/blocks", forward},
      {"GET, POST", "/api/v1/labels", forward},
      {"GET", "/api/v1/label/*/values", forward},
      {"GET, POST", "/api/v1/series", forward},
      {"GET", "/api/v1/metadata", forward},
      {"GET, POST", "/api/v1/query_exemplars", forward},
      {"GET, POST", "/api/v1/format_query", forward},
      {"GET, POST", "/api/v1/parse_query", forward},
      {"GET", "/api/v1/rules", forward},
      {"GET", "/api/v1/alerts", forward},
      {"GET", "/api/v1/alertmanagers", forward},
      {"GET", "/api/v1/targets", forward},
      {"GET", "/api/v1/targets/metadata", forward},
      {"GET", "/api/v1/scrape_pools", forward},
      {"GET", "/api/v1/notifications", forward},
      {"GET", "/api/v1/features", forward},
      {"POST", "/api/v1/read", forward},
      {"GET", "/federate", forward},
  };
  routes_.insert(routes_.end(), upstream_routes_.begin(), upstream_routes_.end());
  add_page_routes(routes_);
}

void Api::answer_from(AllSites& sites) {
  queries_.answer_from(sites);
  look_ups_.answer_from(sites);
  status_.answer_from(sites);
}

void Api::add_private_route(HttpRoute route) {
  route.handler = [this, handler = std::move(route.handler)](const HttpRequest& request) {
    const Status shown = check_access_(request);
    if (shown.ok()) return handler(request);
    return text_response(shown.error().code == ErrorCode::kUnavailable ? 503 : 403, shown.error().message);
  };
  routes_.push_back(std::move(route));
}

HttpResponse Api::query(const HttpRequest& request, QueryKind kind) const {
  const auto began = std::chrono::steady_clock::now();
  const Status shown = check_access_(request);
  if (shown.ok()) return queries_.handle(request, kind);
  HttpResponse response = proxy_.forward(request);
  response.headers.set("X-Sketchcar-Reason", header_text(shown.error()));
  metrics_.count_fallback(shown.error().code);
  if (response.status >= 500) {
    count_failed_query();
  } else {
    metrics_.count_query(AnswerSource::kUpstream, seconds_since(began));
  }
  return response;
}

void Api::count_failed_query() const {
  metrics_.count_query(AnswerSource::kNone, 0);
  ledger_.record(QueryEvent{.source = AnswerSource::kNone});
}

HttpResponse Api::look_up(const HttpRequest& request, LookUp::Kind kind) const {
  const Status shown = check_access_(request);
  if (shown.ok()) return look_ups_.handle(request, kind);
  HttpResponse response = proxy_.forward(request);
  response.headers.set("X-Sketchcar-Reason", header_text(shown.error()));
  return response;
}

HttpResponse Api::own_status(const HttpRequest& request) const {
  const Status shown = check_access_(request);
  HttpResponse response = status_.status();
  if (!shown.ok()) response.body = redact_status(response.body, shown.error());
  return response;
}

HttpResponse Api::own_metrics(const HttpRequest& request) const {
  HttpResponse response = status_.metrics();
  response.body += auditor_.metrics();
  if (!check_access_(request).ok()) response.body = redact_metrics(response.body);
  return response;
}

}  // namespace sketchcar
