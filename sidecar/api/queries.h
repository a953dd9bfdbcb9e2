#pragma once

#include <atomic>

#include "promql/eval/evaluator.h"
#include "sidecar/api/proxy.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/api/role.h"
#include "sidecar/engine/engine.h"
#include "sidecar/present/shared_reads.h"
#include "sidecar/trust/auditor.h"
#include "sidecar/upstream/reach.h"

namespace sketchcar {

/// Answers `/api/v1/query` and `/api/v1/query_range` from the store, and forwards whatever it cannot.
/// Safe on any thread.
class QueryApi {
 public:
  /// The references must outlive this.
  QueryApi(const Settings& settings, Engine& engine, const Proxy& proxy, Auditor& auditor, Metrics& metrics,
           Clock clock)
      : settings_(settings),
        engine_(engine),
        proxy_(proxy),
        auditor_(auditor),
        metrics_(metrics),
        clock_(std::move(clock)) {
    if (proxy.upstream() != nullptr) newest_samples_.emplace(*proxy.upstream());
  }

  HttpResponse handle(const HttpRequest& request, QueryKind kind) const;
  /// The local or mixed answer, whether or not it would be served. Nothing is counted or audited. It may
  /// leave in `why_mixed` a more telling reason than that the newest samples were needed.
  Result<Answer> evaluate_here(const HttpRequest& request, const QueryParameters& parameters,
                               const EngineSetup& setup, std::optional<Error>* why_mixed = nullptr) const;
  /// The exact value of a part of a hub's query, from the store or else from upstream. Nothing is counted.
  Result<Answer> evaluate_part(const QueryParameters& parameters, const Caller& caller) const;

  void answer_from(AllSites& sites) { sites_ = &sites; }
  /// `listener` hears of every query but those with the header X-Sketchcar-Trial. Call this before the first
  /// one.
  void listen(QueryListener listener) { listeners_.push_back(std::move(listener)); }
  /// Ends the evaluations under way, and all later ones, as if their time had run out.
  void abort() { is_aborted_ = true; }

 private:
  Result<Answer> evaluate_beside(Query query, const HttpRequest& request, const QueryParameters& parameters,
                                 const EngineSetup& setup, std::optional<Error>* why_mixed) const;
  /// Each of these notes in `event` who answered, and why.
  HttpResponse serve(const HttpRequest& request, const QueryParameters& parameters, AnswerChoice choice,
                     const EngineSetup& setup, QueryEvent& event) const;
  HttpResponse fall_back(const HttpRequest& request, const Error& reason, QueryEvent& event) const;
  HttpResponse forward_by_choice(const HttpRequest& request, const Error& reason, QueryEvent& event) const;
  HttpResponse forward(const HttpRequest& request, const Error& reason, QueryEvent& event) const;

  const Settings& settings_;
  Engine& engine_;
  const Proxy& proxy_;
  Auditor& auditor_;
  Metrics& metrics_;
  const Clock clock_;
  mutable std::optional<SharedReads> newest_samples_;  // With an upstream.
  std::vector<QueryListener> listeners_;
  AllSites* sites_ = nullptr;
  ReachCheck reach_;
  std::atomic<bool> is_aborted_ = false;
};

}  // namespace sketchcar
