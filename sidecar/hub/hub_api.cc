#include "sidecar/hub/hub_api.h"

#include <algorithm>
#include <chrono>

#include "promql/model/seconds.h"
#include "sidecar/api/answers.h"
#include "sidecar/api/errors.h"
#include "sidecar/api/proxy.h"
#include "sidecar/global/hub_link.h"
#include "sidecar/hub/reports.h"
#include "sidecar/page/page.h"
#include "sidecar/support/exposition.h"
#include "sidecar/trust/band.h"

namespace sketchcar {
namespace {

int http_status_of(FrameReply::Outcome outcome) {
  switch (outcome) {
    case FrameReply::Outcome::kApplied: return 200;
    case FrameReply::Outcome::kSendAgain: return 503;
    case FrameReply::Outcome::kRefused: return 403;
    case FrameReply::Outcome::kResync:
    case FrameReply::Outcome::kOtherPlan: break;
  }
  return 409;
}

Result<bool> asks_for_boundary(const HttpRequest& request, QueryKind kind) {
  if (kind != QueryKind::kInstant) return false;
  ASSIGN_OR_RETURN(const Form form, read_form(request));
  const std::string_view start = form.get("sketchcar_range_start");
  if (start.empty() || start == "boundary") return !start.empty();
  return make_error(ErrorCode::kBadData,
                    R"(invalid parameter "sketchcar_range_start": it can only be "boundary")");
}

HttpResponse refuse_write(const HttpRequest& /*request*/) {
  return text_response(400, "this is a hub, which takes no remote write; send samples to an edge");
}

HttpResponse refuse_read(const HttpRequest& request) {
  return error_response(make_error(ErrorCode::kUnsupported, "a hub has no Prometheus behind it to answer {}",
                                   path_of(request.target)));
}

}  // namespace

HubApi::HubApi(const Settings& settings, HubEngine& engine, const BrokerFeed* feed, Clock clock)
    : settings_(settings), engine_(engine), feed_(feed), clock_(std::move(clock)) {
  using In = const HttpRequest&;
  routes_ = {
      {"POST", kFramesPath, [this](In in) { return take_frame(in); }},
      {"GET, POST", "/api/v1/query", [this](In in) { return query(in, QueryKind::kInstant); }},
      {"GET, POST", "/api/v1/query_range", [this](In in) { return query(in, QueryKind::kRange); }},

      {"GET, HEAD", "/-/healthy", [](In) { return text_response(200, "Sketchcar is healthy."); }},
      {"GET, HEAD", "/-/ready", [this](In) { return ready(); }},
      {"GET", "/metrics", [this](In) { return metrics(); }},
      {"GET", "/sketchcar/v1/status",
       [this](In) { return json_response(200, hub_status_json(settings_, engine_, feed_, clock_())); }},
      {"GET", "/api/v1/status/buildinfo",
       [this](In in) { return Proxy(nullptr, "").build_info(in, engine_.dialect().version); }},

      {"POST", "/api/v1/write", refuse_write},
      {"GET, POST", "/api/v1/*", refuse_read},
      {"GET, POST", "/api/v1/*/*", refuse_read},
      {"GET", "/api/v1/label/*/values", refuse_read},
  };
  add_page_routes(routes_);
}

HttpResponse HubApi::take_frame(const HttpRequest& request) {
  if (feed_ != nullptr)
    return text_response(400, "this hub reads frames from NATS; set the edge's transmit.url to its hub.url");
  const FrameReply reply = engine_.receive(request.body).reply;
  if (!reply.message.empty()) log_debug("a frame is not applied: {}", reply.message);
  return {http_status_of(reply.outcome), {{"Content-Type", kFrameContentType}}, reply.encode()};
}

HttpResponse HubApi::query(const HttpRequest& request, QueryKind kind) {
  const auto began = std::chrono::steady_clock::now();
  Result<Answer> result = answer(request, kind);
  HttpResponse response =
      result.ok() ? answer_response(std::move(*result), AnswerSource::kLocal, engine_.dialect().version)
                  : error_response(result.error());
  if (!result.ok()) {
    metrics_.count_fallback(result.error().code);
    response.headers.set("X-Sketchcar-Reason", header_text(result.error()));
  }
  metrics_.count_query(result.ok() ? AnswerSource::kLocal : AnswerSource::kNone, seconds_since(began));
  return response;
}

Result<Answer> HubApi::answer(const HttpRequest& request, QueryKind kind) const {
  RETURN_IF_ERROR(readiness());
  const LimitSettings& limits = settings_.limits;
  ASSIGN_OR_RETURN(const QueryParameters parameters,
                   parse_query_parameters(request, kind, engine_.dialect().version, clock_(), limits));
  ASSIGN_OR_RETURN(const bool starts_at_boundary, asks_for_boundary(request, kind));
  ASSIGN_OR_RETURN(const AnswerChoice choice,
                   read_answer_choice(request, settings_.trust.approximates_alerts));
  if (choice == AnswerChoice::kUpstream)
    return Error{ErrorCode::kUnsupported,
                 "the request asks for an upstream answer, and a hub has no upstream"};

  ASSIGN_OR_RETURN(Query query,
                   query_for(parameters, request.caller, engine_.dialect(), limits, clock_, is_aborted_));
  if (choice != AnswerChoice::kExact) query.target = engine_.target_for(*query.expr);
  std::string moved;
  if (starts_at_boundary)
    std::tie(query.expr, moved) = engine_.hub().from_boundary(query.expr, query.grid.start);

  ASSIGN_OR_RETURN(Answer result, engine_.hub().evaluate(query));
  if (!moved.empty()) result.infos.push_back(std::move(moved));
  RETURN_IF_ERROR(apply_limit(result, parameters.limit, false));
  if (choice == AnswerChoice::kLower) move_to_edge(result, BandEdge::kLower);
  if (choice == AnswerChoice::kUpper) move_to_edge(result, BandEdge::kUpper);
  return result;
}

Status HubApi::readiness() const {
  if (feed_ == nullptr || feed_->has_rebuilt()) return {};
  const std::string error = feed_->error();
  return Error{ErrorCode::kUnavailable, error.empty() ? "the hub is rebuilding its state from NATS" : error};
}

HttpResponse HubApi::ready() const {
  const Status status = readiness();
  if (status.ok()) return text_response(200, "Sketchcar is ready.");
  return text_response(503, "Sketchcar is not ready: " + status.error().message);
}

HttpResponse HubApi::metrics() const {
  Readings readings{.now = clock_(),
                    .memory_limit_bytes = settings_.storage.memory_limit_bytes,
                    .storage = engine_.storage_status()};
  for (const EdgeStatus& edge : engine_.hub().edge_statuses())
    readings.store.table_bytes += edge.memory_bytes;
  return {200,
          {{"Content-Type", kExpositionType}},
          metrics_.render(readings) + hub_metrics(engine_, readings.now)};
}

}  // namespace sketchcar
