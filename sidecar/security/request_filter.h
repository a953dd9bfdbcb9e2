#pragma once

#include <atomic>
#include <optional>

#include "config/settings.h"
#include "sidecar/http/server.h"

namespace sketchcar {

/// Applies the listener's credentials, its tenant and its limit on queries, before any route. Safe on any
/// thread.
class RequestFilter {
 public:
  /// `forward` takes the reads of other tenants, and must answer none from local state. Where it is null,
  /// they are refused. `settings` must outlive this.
  RequestFilter(const Settings& settings, HttpServer::Handler serve, HttpServer::Handler forward)
      : settings_(settings), serve_(std::move(serve)), forward_(std::move(forward)) {}

  /// Has `server` take requests through this, which must last until that stops. `note_refused_write`
  /// gets the status of each write that is refused before it reaches its route, and `note_refused_query`
  /// hears of each query past the limit.
  void open(
      HttpServer& server, std::function<void(int)> note_refused_write = nullptr,
      std::function<void()> note_refused_query = [] {});

 private:
  std::optional<HttpResponse> screen(const HttpRequest& head) const;
  HttpResponse admit(HttpRequest request);

  const Settings& settings_;
  const HttpServer::Handler serve_;
  const HttpServer::Handler forward_;
  std::function<void()> note_refused_query_;
  std::atomic<std::size_t> queries_ = 0;
};

}  // namespace sketchcar
