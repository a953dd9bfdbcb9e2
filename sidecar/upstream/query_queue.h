#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>

#include "config/live.h"
#include "promql/model/time.h"
#include "sidecar/http/client.h"

namespace sketchcar {

/// Lets only so many queries and remote reads be under way at once; the rest wait in order of arrival.
/// Lookups pass straight through, so that a scan does not hold up a dashboard's variables. A request gives up
/// its turn once its reply begins, so that a slow reader holds up nobody either.
class QueryQueue final : public HttpClient {
 public:
  /// A request that has waited for `patience` fails with kTimeout, as does one whose caller leaves or runs
  /// out of time. With half of `max_queries` requests of any kind running or waiting, another fails at once
  /// with kUnavailable. The other half stays free for local answers, however long upstream hangs. `upstream`
  /// must outlive this.
  QueryQueue(HttpClient& upstream, std::size_t max_running, Millis patience,
             const Live<std::size_t>& max_queries)
      : upstream_(upstream), max_running_(max_running), patience_(patience), max_queries_(max_queries) {}

  const std::string& url() const override { return upstream_.url(); }
  Result<HttpResponse> send(const HttpRequest& request) override;
  Result<HttpResponse> stream(const HttpRequest& request, const BodySink& sink) override;

 private:
  class Turn;

  std::size_t max_pending() const { return (max_queries_ + 1) / 2; }

  HttpClient& upstream_;
  const std::size_t max_running_;
  const Millis patience_;
  const Live<std::size_t> max_queries_;
  std::atomic<std::size_t> pending_ = 0;
  std::mutex mutex_;
  std::size_t running_ = 0;
  std::list<std::condition_variable_any> waiting_;
};

}  // namespace sketchcar
