#pragma once

#include <atomic>

#include "promql/eval/evaluator.h"
#include "sidecar/api/proxy.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/engine.h"
#include "sidecar/trust/query_event.h"

namespace sketchcar {

/// Answers `/api/v1/query` and `/api/v1/query_range` from the store, and forwards whatever it cannot.
/// Safe on any thread.
class QueryApi {
 public:
  /// The references must outlive this.
  QueryApi(const LimitSettings& limits, const Engine& engine, const Proxy& proxy, Metrics& metrics,
           Clock clock)
      : limits_(limits), engine_(engine), proxy_(proxy), metrics_(metrics), clock_(std::move(clock)) {}

  HttpResponse handle(const HttpRequest& request, QueryKind kind) const;
  /// `listener` hears of every query. Call this before the first one.
  void listen(QueryListener listener) { listeners_.push_back(std::move(listener)); }
  /// Ends the evaluations under way, and all later ones, as if their time had run out.
  void abort() { is_aborted_ = true; }

 private:
  Result<Answer> answer(const HttpRequest& request, const QueryParameters& parameters, QueryKind kind,
                        const Regime& regime) const;
  HttpResponse fall_back(const HttpRequest& request, const Error& reason) const;

  const LimitSettings& limits_;
  const Engine& engine_;
  const Proxy& proxy_;
  Metrics& metrics_;
  const Clock clock_;
  std::vector<QueryListener> listeners_;
  std::atomic<bool> is_aborted_ = false;
};

}  // namespace sketchcar
