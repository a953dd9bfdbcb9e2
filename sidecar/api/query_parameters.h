#pragma once

#include "config/settings.h"
#include "sidecar/http/message.h"
#include "sidecar/http/query.h"
#include "sidecar/http/url.h"

namespace sketchcar {

/// The kind of answer that a request asks for. kApproximate is any within the query's target.
enum class AnswerChoice { kApproximate, kExact, kUpstream, kLower, kUpper };

/// The parameter `limit`, or 0 for none. Fails with kBadData.
Result<std::size_t> read_limit(std::string_view text);

/// The fields of a request. The body's come first, so that they win.
Result<Form> read_form(const HttpRequest& request);

/// The caller of `request`, whose deadline is now no later than any `timeout` of a query says.
Caller caller_of(const HttpRequest& request);

/// From the parameter `sketchcar_answer`, or else the header X-Sketchcar-Answer, or else whether Grafana is
/// evaluating an alert. Fails with kBadData on an unknown word.
Result<AnswerChoice> read_answer_choice(const HttpRequest& request, bool approximates_alerts);

/// Reads a request as Prometheus `version` does, which ignores the parameters that came after it.
/// Fails with kBadData in Prometheus's words, or with kUnsupported where only Prometheus can answer, or with
/// kTooLarge past `limits`.
Result<QueryParameters> parse_query_parameters(const HttpRequest& request, QueryKind kind,
                                               PrometheusVersion version, Millis now,
                                               const LimitSettings& limits = {});

}  // namespace sketchcar
