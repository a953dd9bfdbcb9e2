#include "sidecar/api/queries.h"

#include <algorithm>
#include <chrono>

#include "precompute/query_shape.h"
#include "promql/eval/traits.h"
#include "promql/model/seconds.h"
#include "sidecar/api/answers.h"
#include "sidecar/api/errors.h"
#include "sidecar/api/explained_upstream.h"
#include "sidecar/present/head_start.h"
#include "sidecar/present/reads.h"
#include "sidecar/support/log.h"
#include "sidecar/trust/band.h"
#include "sidecar/trust/forwarding_check.h"
#include "sidecar/upstream/http_upstream.h"

namespace sketchcar {
namespace {

/// For the newest samples. By its end, an upstream that hangs is known to be out of reach.
constexpr std::chrono::seconds kPatience(20);

void note_asked(Store& store, const QueryParameters& asked, const Dialect& server) {
  const ExprPtr fixed = fix_anchors(*asked.expr, {asked.grid.start, asked.end.value_or(asked.grid.end())});
  for (const SampleRead& read :
       reads_of(fixed ? *fixed : *asked.expr, asked.grid.span(), asked.dialect_on(server)))
    store.note_asked(read.selector, read.range, asked.grid.start - read.range.first);
}

/// The page's comparisons are no part of the traffic, so they are not entered, learned or audited.
bool is_trial(const HttpRequest& request) { return !request.headers.get("X-Sketchcar-Trial").empty(); }

std::string text_of(const HttpRequest& request) {
  const Result<Form> form = read_form(request);
  return std::string(form.ok() ? form->get("query") : "");
}

Error usual_reason_for_mixing(bool is_hub) {
  return {ErrorCode::kNotCovered, is_hub ? "a site had to ask its Prometheus, as for the newest samples"
                                         : "only Prometheus is sure to have the newest samples"};
}

}  // namespace

HttpResponse QueryApi::handle(const HttpRequest& request, QueryKind kind) const {
  const auto began = std::chrono::steady_clock::now();
  QueryEvent event{.time = clock_()};
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  const Result<AnswerChoice> choice = read_answer_choice(request, settings_.trust.approximates_alerts);
  Result<QueryParameters> parameters =
      setup ? parse_query_parameters(request, kind, setup->dialect.version, event.time, settings_.limits)
            : engine_.why_not_set_up();
  const std::string shape = parameters.ok() ? query_shape(*parameters->expr) : "";
  const std::string unread_text = parameters.ok() ? "" : text_of(request);
  event.text = parameters.ok() ? parameters->text : unread_text;

  HttpResponse response;
  if (!choice.ok()) {
    // Prometheus would ignore the parameter, and so hide the mistake.
    event.fallback = choice.error();
    response = error_response(choice.error());
  } else if (!parameters.ok()) {
    response = fall_back(request, parameters.error(), event);
  } else {
    parameters->must_be_exact = *choice == AnswerChoice::kExact;
    event.expr = parameters->expr;
    event.shape = shape;
    event.grid = parameters->grid;
    response = serve(request, *parameters, *choice, *setup, event);
  }
  event.status = response.status;
  if (response.status >= 500) event.source = AnswerSource::kNone;
  event.seconds = seconds_since(began);
  metrics_.count_query(event.source, event.seconds);
  if (is_trial(request)) return response;
  for (const QueryListener& listener : listeners_) listener(event);
  return response;
}

HttpResponse QueryApi::serve(const HttpRequest& request, const QueryParameters& parameters,
                             AnswerChoice choice, const EngineSetup& setup, QueryEvent& event) const {
  if (choice == AnswerChoice::kUpstream) {
    return forward_by_choice(request, {ErrorCode::kUnsupported, "the request asks for an upstream answer"},
                             event);
  }
  if (sites_ == nullptr) note_asked(engine_.store(), parameters, setup.dialect);
  if (const Status admitted = auditor_.admits(*parameters.expr); !admitted.ok()) {
    event.is_forwarded_by_choice = true;
    return fall_back(request, admitted.error(), event);
  }
  if (settings_.trust.is_shadow && sites_ == nullptr &&
      check_supported(*parameters.expr, setup.dialect).ok()) {
    HttpResponse response =
        forward_by_choice(request, {ErrorCode::kUnsupported, "trust.mode is shadow"}, event);
    if (!is_trial(request)) auditor_.shadow(request, parameters, response);
    return response;
  }
  if (const Status tried = auditor_.trials().check(setup.forwarding, event.shape); !tried.ok()) {
    HttpResponse response = forward(request, tried.error(), event);
    if (!is_trial(request) && auditor_.trials().take_turn(setup.forwarding, event.shape, event.time))
      auditor_.shadow(request, parameters, response);
    return response;
  }

  const auto began = std::chrono::steady_clock::now();
  std::optional<Error> why_mixed;
  Result<Answer> answer = evaluate_here(request, parameters, setup, &why_mixed);
  if (!answer.ok() && answer.error().code == ErrorCode::kUnavailable && proxy_.upstream() != nullptr &&
      is_outage(engine_.upstream_status())) {
    // Forwarding would only wait for it again.
    metrics_.count_fallback(ErrorCode::kUnavailable);
    event.fallback = answer.error();
    HttpResponse response = error_response(answer.error());
    response.headers.set("X-Sketchcar-Reason", header_text(answer.error()));
    return response;
  }
  if (!answer.ok()) return fall_back(request, answer.error(), event);
  if (parameters.wants_stats) answer->stats = stats_json(seconds_since(began));
  if (!is_trial(request)) {
    auditor_.sample(request, parameters);
    auditor_.reserve(request, parameters, seconds_since(began));
  }
  const bool is_mixed = answer->used_upstream || answer->used_newest_samples;
  event.source = is_mixed ? AnswerSource::kMixed : AnswerSource::kLocal;
  if (is_mixed) event.why_mixed = why_mixed.value_or(usual_reason_for_mixing(sites_ != nullptr));
  event.stated = answer->guarantee;
  if (choice == AnswerChoice::kLower) move_to_edge(*answer, BandEdge::kLower);
  if (choice == AnswerChoice::kUpper) move_to_edge(*answer, BandEdge::kUpper);
  HttpResponse response = answer_response(*std::move(answer), event.source, setup.dialect.version);
  if (event.why_mixed) response.headers.set("X-Sketchcar-Reason", header_text(*event.why_mixed));
  return response;
}

Result<Answer> QueryApi::evaluate_here(const HttpRequest& request, const QueryParameters& parameters,
                                       const EngineSetup& setup, std::optional<Error>* why_mixed) const {
  RETURN_IF_ERROR(check_forwarding(setup.forwarding, parameters, setup.dialect));
  const LimitSettings& limits = settings_.limits;
  ASSIGN_OR_RETURN(Query query,
                   query_for(parameters, request.caller, setup.dialect, limits, clock_, is_aborted_));
  if (!parameters.must_be_exact) query.target = engine_.store().target_for(*query.expr);
  const bool has_upstream = proxy_.upstream() != nullptr;
  ASSIGN_OR_RETURN(Answer result,
                   sites_ != nullptr ? sites_->evaluate(std::move(query), request, parameters)
                   : has_upstream ? evaluate_beside(std::move(query), request, parameters, setup, why_mixed)
                                  : evaluate(query, *engine_.store().source(query.dialect), nullptr));
  RETURN_IF_ERROR(apply_limit(result, parameters.limit, has_upstream));
  return result;
}

Result<Answer> QueryApi::evaluate_part(const QueryParameters& parameters, const Caller& caller) const {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!setup) return engine_.why_not_set_up();
  note_asked(engine_.store(), parameters, setup->dialect);
  const HttpRequest on_behalf{.caller = caller};
  if (proxy_.upstream() == nullptr) return evaluate_here(on_behalf, parameters, *setup);
  const LimitSettings& limits = settings_.limits;
  HttpUpstream upstream(*proxy_.upstream(), on_behalf,
                        {parameters.lookback, parameters.timeout_within(limits), limits.max_points});
  if (!settings_.trust.is_shadow && auditor_.admits(*parameters.expr).ok() &&
      auditor_.trials().check(setup->forwarding, query_shape(*parameters.expr)).ok()) {
    Result<Answer> answer = evaluate_here(on_behalf, parameters, *setup);
    if (answer.ok() && answer->grid == parameters.grid) {
      auditor_.sample(upstream.request_for(parameters.text, parameters.grid), parameters);
      return answer;
    }
    if (const Status reached = engine_.upstream_status(); is_outage(reached)) return reached.error();
  }
  return upstream.answer(*parameters.expr, parameters.grid);
}

Result<Answer> QueryApi::evaluate_beside(Query query, const HttpRequest& request,
                                         const QueryParameters& parameters, const EngineSetup& setup,
                                         std::optional<Error>* why_mixed) const {
  const Moment began = std::chrono::steady_clock::now();
  Present present(query, engine_.store());
  query.unsettled_from = present.first_step();
  const Grid settled = query.grid.within({kStartOfTime, present.first_step() - 1});
  const bool needs_present = settled.count < query.grid.count;
  Status reached = needs_present ? reach_.check(engine_, *proxy_.upstream()) : Status();
  if (needs_present && reached.ok()) {
    Caller caller = request.caller;
    caller.deadline = std::min(began + kPatience, caller.deadline.value_or(Moment::max()));
    HeadStart head_start(query, engine_.store(), present, caller);
    const Status fetched = present.fetch(*newest_samples_, began, setup.external_labels, caller);
    if (std::optional<Answer> answer = fetched.ok() ? head_start.finish() : std::nullopt) {
      answer->used_newest_samples = true;
      return *std::move(answer);
    }
    if (!fetched.ok()) {
      log_debug("upstream is asked for a query's last points, and not their samples: {}",
                fetched.error().message);
      reached = reach_.check(engine_, *proxy_.upstream());
      if (why_mixed != nullptr) {
        *why_mixed = make_error(ErrorCode::kNotCovered, "Prometheus evaluates its last points, because {}",
                                fetched.error().message);
      }
    }
  }
  const bool stops_early = !reached.ok();
  if (stops_early) {
    if (settled.count == 0) return reached.error();
    query.end = query.end.value_or(query.grid.end());
    query.grid = settled;
  }

  HttpClient& client = *proxy_.upstream();
  const LimitSettings& limits = settings_.limits;
  HttpUpstream upstream(client, request,
                        {parameters.lookback, parameters.timeout_within(limits), limits.max_points});
  const std::unique_ptr<Source> source = engine_.store().source(query.dialect, &present.tail());
  ExplainedUpstream explained(upstream, *source, query);
  ASSIGN_OR_RETURN(Answer answer, evaluate(query, *source, &explained));
  if (why_mixed != nullptr && explained.gap()) *why_mixed = explained.gap();
  answer.used_newest_samples = !present.tail().parts.empty();
  if (stops_early) answer.warnings.push_back(outage_warning(settled.end()));
  return answer;
}

HttpResponse QueryApi::fall_back(const HttpRequest& request, const Error& reason, QueryEvent& event) const {
  metrics_.count_fallback(reason.code);
  log_debug("a query is not answered locally: {}", reason.message);
  return forward(request, reason, event);
}

HttpResponse QueryApi::forward_by_choice(const HttpRequest& request, const Error& reason,
                                         QueryEvent& event) const {
  event.is_forwarded_by_choice = true;
  return proxy_.upstream() != nullptr
             ? forward(request, reason, event)
             : forward(request, {reason.code, reason.message + ", and upstream.url is not set"}, event);
}

HttpResponse QueryApi::forward(const HttpRequest& request, const Error& reason, QueryEvent& event) const {
  const bool has_upstream = proxy_.upstream() != nullptr;
  event.source = has_upstream ? AnswerSource::kUpstream : AnswerSource::kNone;
  event.fallback = reason;
  HttpResponse response = has_upstream ? proxy_.forward(request) : error_response(reason);
  response.headers.set("X-Sketchcar-Reason", header_text(reason));
  return response;
}

}  // namespace sketchcar
