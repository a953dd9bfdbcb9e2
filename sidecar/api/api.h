#pragma once

#include <functional>
#include <vector>

#include "sidecar/api/look_ups.h"
#include "sidecar/api/named_queries.h"
#include "sidecar/api/queries.h"
#include "sidecar/api/status.h"
#include "sidecar/http/router.h"

namespace sketchcar {

/// Every route of the process. Safe on any thread.
class Api {
 public:
  /// The references must outlive this.
  Api(const Settings& settings, Engine& engine, const Planning& planning, const Proxy& proxy,
      Metrics& metrics, const Clock& clock);

  HttpResponse handle(HttpRequest request) const { return dispatch(routes_, std::move(request)); }
  /// As handle(), but with only the routes that lead upstream. Nothing is read from local state, or kept.
  HttpResponse forward(HttpRequest request) const { return dispatch(upstream_routes_, std::move(request)); }
  /// `listener` hears of every query. Call this before the first one.
  void listen(QueryListener listener) { queries_.listen(std::move(listener)); }
  /// Likewise to be called before the first request. The route is open only to those whom the guard admits.
  void add_private_route(HttpRoute route);
  /// From now on local state is shown only to requests that pass `check`, whose error anyone may read. The
  /// queries of others are forwarded, and leave no trace but in counters. Call this before the first request.
  void guard(std::function<Status(const HttpRequest&)> check) { check_access_ = std::move(check); }
  const Ledger& ledger() const { return ledger_; }
  Auditor& auditor() { return auditor_; }
  NamedQueries& named_queries() { return named_queries_; }
  const QueryApi& queries() const { return queries_; }
  // These three are for before the first request too. What they are given must outlive the last.
  void report_on(const Role& role) { status_.report_on(role); }
  void answer_from(AllSites& sites);
  /// It comes before any other for its path.
  void add_route(HttpRoute route) { routes_.insert(routes_.begin(), std::move(route)); }
  /// For one that got 5xx without being parsed.
  void count_failed_query() const;
  /// Ends the queries under way.
  void abort() { queries_.abort(); }

 private:
  HttpResponse query(const HttpRequest& request, QueryKind kind) const;
  HttpResponse look_up(const HttpRequest& request, LookUp::Kind kind) const;
  HttpResponse own_status(const HttpRequest& request) const;
  HttpResponse own_metrics(const HttpRequest& request) const;

  const Proxy& proxy_;
  Metrics& metrics_;
  std::function<Status(const HttpRequest&)> check_access_ = [](const HttpRequest&) { return Status(); };
  mutable Ledger ledger_;
  Auditor auditor_;
  QueryApi queries_;
  LookUpApi look_ups_;
  NamedQueries named_queries_;
  StatusApi status_;
  std::vector<HttpRoute> routes_;
  std::vector<HttpRoute> upstream_routes_;
};

}  // namespace sketchcar
