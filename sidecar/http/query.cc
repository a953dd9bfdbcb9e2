#include "sidecar/http/query.h"

namespace sketchcar {

Millis QueryParameters::timeout_within(const LimitSettings& limits) const {
  return std::min(timeout.value_or(kEndOfTime), limits.query_timeout.get());
}

Dialect QueryParameters::dialect_on(Dialect server) const {
  server.lookback = lookback.value_or(server.lookback);
  server.version = version.value_or(server.version);
  return server;
}

Result<Query> query_for(const QueryParameters& parameters, const Caller& caller, const Dialect& server,
                        const LimitSettings& limits, const Clock& clock,
                        const std::atomic<bool>& is_aborted) {
  const Millis timeout = parameters.timeout_within(limits);
  if (timeout <= 0) return Error{ErrorCode::kTimeout, "query timed out in query queue"};
  const Millis deadline = clock() + timeout;
  const Dialect dialect = parameters.dialect_on(server);
  RETURN_IF_ERROR(check_supported(*parameters.expr, dialect));
  return Query{.expr = parameters.expr,
               .grid = parameters.grid,
               .is_instant = parameters.kind == QueryKind::kInstant,
               .dialect = dialect,
               .max_points = limits.max_points,
               .is_overdue = [&clock, &is_aborted, caller,
                              deadline] { return is_aborted || caller.is_overdue() || clock() > deadline; },
               .end = parameters.end,
               .budget = caller.memory.get()};
}

}  // namespace sketchcar
