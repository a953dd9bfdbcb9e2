#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "config/settings.h"
#include "promql/eval/evaluator.h"
#include "sidecar/http/caller.h"

namespace sketchcar {

enum class QueryKind { kInstant, kRange };

/// What one request to `/api/v1/query` or `/api/v1/query_range` asks.
struct QueryParameters {
  QueryKind kind = QueryKind::kInstant;
  std::string text;
  ExprPtr expr;
  Grid grid;
  std::optional<Millis> end;  ///< Of a range, as it was given; it need not be on the grid.
  std::optional<Millis> timeout;
  std::optional<Millis> lookback;
  std::optional<PrometheusVersion> version;  ///< A hub's, for an edge that has no Prometheus to follow.
  std::size_t limit = 0;                     ///< The most series to return; 0 for all.
  bool must_be_exact = false;
  bool wants_stats = false;
  std::shared_ptr<const Allowance>
      allowance;  ///< Counts `expr` as memory in use. Drop it from a copy that is kept.

  Millis timeout_within(const LimitSettings& limits) const;
  /// `server`'s dialect, with the lookback and version that were asked for.
  Dialect dialect_on(Dialect server) const;
};

/// The exact query for `parameters`, within the caller's memory. It is overdue once its time, which starts
/// now, has run out, the caller is overdue, or `is_aborted` is set; that and `clock` must outlive it. Fails
/// as check_supported() does, and with kTimeout if it has no time at all.
Result<Query> query_for(const QueryParameters& parameters, const Caller& caller, const Dialect& server,
                        const LimitSettings& limits, const Clock& clock, const std::atomic<bool>& is_aborted);

}  // namespace sketchcar
