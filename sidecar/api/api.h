#pragma once

#include <vector>

#include "sidecar/api/queries.h"
#include "sidecar/api/status.h"
#include "sidecar/http/router.h"
#include "sidecar/trust/named_queries.h"

namespace sketchcar {

/// Every route of the process. Safe on any thread.
class Api {
 public:
  /// The references must outlive this.
  Api(const Settings& settings, Engine& engine, const Planning& planning, const Proxy& proxy,
      Metrics& metrics, const Clock& clock);

  HttpResponse handle(HttpRequest request) const { return dispatch(routes_, std::move(request)); }
  /// `listener` hears of every query. Call this before the first one.
  void listen(QueryListener listener) { queries_.listen(std::move(listener)); }
  /// Likewise to be called before the first request.
  void add_route(HttpRoute route) { routes_.push_back(std::move(route)); }
  const Ledger& ledger() const { return ledger_; }
  Auditor& auditor() { return auditor_; }
  NamedQueries& named_queries() { return named_queries_; }
  void watch(std::function<TransmitStatus()> transmit) { status_.watch(std::move(transmit)); }
  /// Ends the queries under way.
  void abort() { queries_.abort(); }

 private:
  HttpResponse own_metrics() const;

  Ledger ledger_;
  Auditor auditor_;
  QueryApi queries_;
  NamedQueries named_queries_;
  StatusApi status_;
  std::vector<HttpRoute> routes_;
};

}  // namespace sketchcar
