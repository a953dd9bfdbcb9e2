#include "sidecar/api/queries.h"

#include <algorithm>
#include <chrono>

#include "precompute/query_shape.h"
#include "sidecar/api/answers.h"
#include "sidecar/api/errors.h"
#include "sidecar/log.h"
#include "sidecar/upstream/http_upstream.h"
#include "sidecar/upstream/sliver_fetcher.h"

namespace sketchcar {
namespace {

Result<Answer> evaluate_beside(const Query& query, const Store& store, HttpUpstream upstream,
                               SliverFetcher slivers) {
  const SliverPolicy policy{query.target.relative, std::bind_front(&SliverFetcher::fetch, &slivers)};
  ASSIGN_OR_RETURN(Answer answer, evaluate(query, *store.source(query.dialect, policy), &upstream));
  answer.used_upstream |= slivers.was_used();
  return answer;
}

}  // namespace

HttpResponse QueryApi::handle(const HttpRequest& request, QueryKind kind) const {
  const auto began = std::chrono::steady_clock::now();
  const std::shared_ptr<const Regime> regime = engine_.regime();
  const Millis now = clock_();
  const Result<QueryParameters> parameters =
      regime ? parse_query_parameters(request, kind, regime->dialect.version, now) : engine_.why_no_regime();
  const Result<Answer> result =
      parameters.ok() ? answer(request, *parameters, kind, *regime) : parameters.error();
  AnswerSource source = proxy_.upstream() != nullptr ? AnswerSource::kUpstream : AnswerSource::kNone;
  if (result.ok()) source = result->used_upstream ? AnswerSource::kMixed : AnswerSource::kLocal;
  HttpResponse response = result.ok() ? answer_response(*result, source, regime->dialect.version)
                                      : fall_back(request, result.error());
  const std::string shape = parameters.ok() ? query_shape(*parameters->expr) : "";
  QueryEvent event{.shape = shape,
                   .is_instant = kind == QueryKind::kInstant,
                   .source = source,
                   .status = response.status,
                   .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(),
                   .time = now};
  if (parameters.ok()) {
    event.text = parameters->text;
    event.expr = parameters->expr;
    event.grid = parameters->grid;
  }
  if (result.ok()) {
    event.stated = result->guarantee;
  } else {
    event.fallback = result.error();
  }
  metrics_.count_query(source, event.seconds);
  for (const QueryListener& listener : listeners_) listener(event);
  return response;
}

Result<Answer> QueryApi::answer(const HttpRequest& request, const QueryParameters& parameters, QueryKind kind,
                                const Regime& regime) const {
  const Millis now = clock_();
  const Millis timeout = std::min(parameters.timeout.value_or(limits_.query_timeout), limits_.query_timeout);
  if (timeout <= 0) return Error{ErrorCode::kTimeout, "query timed out in query queue"};

  Query query{.expr = parameters.expr,
              .grid = parameters.grid,
              .is_instant = kind == QueryKind::kInstant,
              .dialect = regime.dialect,
              .max_points = limits_.max_points,
              .is_overdue = [this, deadline = now + timeout] { return is_aborted_ || clock_() > deadline; },
              .end = parameters.end};
  if (parameters.lookback) query.dialect.lookback = *parameters.lookback;
  RETURN_IF_ERROR(check_supported(*query.expr, query.dialect));
  query.target = engine_.store().target_for(*query.expr);

  HttpClient* const client = proxy_.upstream();
  const HttpUpstream::Options options{parameters.lookback, timeout, limits_.max_points};
  ASSIGN_OR_RETURN(Answer result,
                   client != nullptr
                       ? evaluate_beside(query, engine_.store(), HttpUpstream(*client, request, options),
                                         SliverFetcher(*client, request, regime.external_labels))
                       : evaluate(query, *engine_.store().source(query.dialect), nullptr));
  RETURN_IF_ERROR(apply_limit(result, parameters.limit, client != nullptr));
  return result;
}

HttpResponse QueryApi::fall_back(const HttpRequest& request, const Error& reason) const {
  metrics_.count_fallback(reason.code);
  log_debug("a query is not answered locally: {}", reason.message);
  HttpResponse response = proxy_.upstream() != nullptr ? proxy_.forward(request) : error_response(reason);
  response.headers.set("X-Sketchcar-Reason", header_text(reason));
  return response;
}

}  // namespace sketchcar
