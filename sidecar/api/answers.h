#pragma once

#include "promql/eval/evaluator.h"
#include "sidecar/http/message.h"
#include "sidecar/metrics/metrics.h"

namespace sketchcar {

/// Keeps the first `limit` series, or all for 0. Fails where Prometheus should choose them, and can.
Status apply_limit(Answer& answer, std::size_t limit, bool can_forward);
/// With the headers that name its source and state its guarantee. A long body is written as it is sent.
HttpResponse answer_response(Answer&& answer, AnswerSource source, PrometheusVersion version);
/// For an answer that stops at `end` because upstream is out of reach.
std::string outage_warning(Millis end);
/// For X-Sketchcar-Reason.
std::string header_text(const Error& reason);

/// Answer::stats for an evaluation that took so long.
std::string stats_json(double seconds);

}  // namespace sketchcar
