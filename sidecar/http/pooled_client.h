#pragma once

#include <memory>

#include "config/security_settings.h"
#include "promql/model/time.h"
#include "sidecar/http/client.h"
#include "sidecar/http/url.h"

namespace sketchcar {

/// An HttpClient that keeps its connections open, and opens another whenever all are busy. Targets and
/// bodies go out and come back untouched. A request is sent again, once, if a kept connection proves dead.
/// A request ends with kTimeout, and its connection is closed, when its caller leaves or is past its
/// deadline.
class PooledClient final : public HttpClient {
 public:
  /// send() fails with kTooLarge past this, and where the caller's memory has no room; stream() has no limit.
  static constexpr std::size_t kMaxReplyBytes = std::size_t{512} << 20;

  /// A request fails with kTimeout once the server has been silent for `timeout`. The credentials of
  /// `security` or `url`, and any `tenant`, go with each request that has none of its own.
  PooledClient(ServerUrl url, Millis timeout, ClientSecurity security = {}, std::string tenant = {});
  ~PooledClient() override;

  const std::string& url() const override;
  Result<HttpResponse> send(const HttpRequest& request) override;
  Result<HttpResponse> stream(const HttpRequest& request, const BodySink& sink) override;

  /// Fails the requests in flight, and all later ones. Returns once none is in flight.
  void abort();

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace sketchcar
