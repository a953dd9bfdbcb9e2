#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "config/settings.h"
#include "promql/model/result.h"
#include "sidecar/http/message.h"
#include "sidecar/http/request_memory.h"

namespace sketchcar {

struct HttpServerLimits {
  Live<std::size_t> max_body_bytes = LimitSettings{}.max_body_bytes;  ///< Past it comes 413.
  Live<std::size_t> max_connections = LimitSettings{}.max_connections;
  Live<std::size_t> memory_limit_bytes = StorageSettings{}.memory_limit_bytes;
};

/// An HTTP/1.1 server. Targets, headers and bodies reach the handler as they were sent, with a Caller that
/// says when the peer hangs up. All that requests hold counts against one budget, and one that finds no room
/// gets 503.
class HttpServer {
 public:
  /// Runs on the connection's thread, so on many at once. An exception becomes a 500.
  using Handler = std::function<HttpResponse(HttpRequest)>;
  /// Sees each request before its body is read. A response refuses the request, and ends the connection.
  using Screen = std::function<std::optional<HttpResponse>(const HttpRequest&)>;
  /// Hears of a request that the screen refuses, or whose body is too large or cut short, before its sender
  /// does.
  using Refused = std::function<void(const HttpRequest& head, int status)>;
  using Surround = std::function<HttpResponse(const Handler& handler, HttpRequest)>;

  static constexpr Millis kDrainLimit = 20 * kSecond;

  /// Port 0 takes any free one. With a certificate it speaks only TLS. Fails with kUnavailable, or with
  /// kInvalidConfig if that cannot be used.
  static Result<std::unique_ptr<HttpServer>> bind(const ListenAddress& address,
                                                  const HttpServerLimits& limits, const TlsFiles& tls = {});
  static Result<std::unique_ptr<HttpServer>> bind(const Settings& settings);
  ~HttpServer();

  int port() const;
  /// Reads its files again, for new connections. If that fails, the old one stays.
  Status renew_certificate();
  /// Has each request go through `surround` on its way to the handler. Call it before start().
  void surround_with(Surround surround) { surround_ = std::move(surround); }
  /// Begins to take requests. Call it once.
  void start(Handler handler, Screen screen = nullptr, Refused refused = nullptr);
  RequestMemory& memory();
  /// Accepts no more connections, and waits up to `limit` for the requests under way. Meanwhile each open
  /// connection may bring one more.
  void drain(Millis limit = kDrainLimit);
  /// Cancels what is under way. Returns once no handler is running.
  void stop();

 private:
  class Listener;
  explicit HttpServer(std::unique_ptr<Listener> listener);
  std::unique_ptr<Listener> listener_;
  Surround surround_;
};

}  // namespace sketchcar
