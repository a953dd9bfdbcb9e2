#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "promql/model/guarantee.h"
#include "promql/parser/ast.h"
#include "sidecar/metrics/metrics.h"

namespace sketchcar {

/// One query that has been served. The views die when the listener returns.
struct QueryEvent {
  std::string_view text;
  ExprPtr expr;            ///< Like the next two, empty if the request could not be read.
  std::string_view shape;  ///< query_shape() of `expr`.
  Grid grid;
  AnswerSource source = AnswerSource::kNone;
  std::optional<Error> fallback;        ///< Why it was not answered locally, if it was not.
  std::optional<Error> why_mixed;       ///< What Prometheus was needed for in a mixed answer.
  bool is_forwarded_by_choice = false;  ///< By shadow mode, the auditor or the request; no plan would help.
  Guarantee stated;                     ///< Of a local or mixed answer.
  int status = 0;                       ///< Of the HTTP response.
  double seconds = 0;
  Millis time = 0;
};

/// Runs on the query's own thread before the response is sent, so it must be quick.
using QueryListener = std::function<void(const QueryEvent&)>;

}  // namespace sketchcar
