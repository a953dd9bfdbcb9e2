#pragma once

#include <atomic>

#include "sidecar/api/query_parameters.h"
#include "sidecar/http/router.h"
#include "sidecar/hub/broker_feed.h"
#include "sidecar/metrics/metrics.h"

namespace sketchcar {

/// Every route of a hub. Safe on any thread.
class HubApi {
 public:
  /// `feed` is null where edges post their frames. It and the references must outlive this.
  HubApi(const Settings& settings, HubEngine& engine, const BrokerFeed* feed, Clock clock);

  HttpResponse handle(HttpRequest request) const { return dispatch(routes_, std::move(request)); }
  /// Ends the queries under way.
  void abort() { is_aborted_ = true; }

 private:
  HttpResponse take_frame(const HttpRequest& request);
  HttpResponse query(const HttpRequest& request, QueryKind kind);
  Result<Answer> answer(const HttpRequest& request, QueryKind kind) const;
  Status readiness() const;
  HttpResponse ready() const;
  HttpResponse metrics() const;

  const Settings& settings_;
  HubEngine& engine_;
  const BrokerFeed* const feed_;
  const Clock clock_;
  Metrics metrics_;
  std::atomic<bool> is_aborted_ = false;
  std::vector<HttpRoute> routes_;
};

}  // namespace sketchcar
