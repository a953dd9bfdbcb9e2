#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "promql/model/result.h"
#include "promql/model/time.h"
#include "sidecar/http/tls.h"

namespace sketchcar {

/// Buffered, blocking transfers on an accepted socket, which it does not own. One thread at a time.
class Connection {
 public:
  static constexpr Millis kIdleLimit = 10 * kMinute;   ///< Between requests; longer than clients wait.
  static constexpr Millis kStallLimit = 30 * kSecond;  ///< Without progress inside a request or response.
  static constexpr std::size_t kMaxHeadBytes = std::size_t{1} << 20;  ///< As in Prometheus.

  Connection(int socket, std::optional<TlsSession> tls);

  int socket() const { return socket_; }

  /// The next request's line and headers, valid until the next read. Fails with kTooLarge, or with
  /// kUnavailable once the peer has gone or stayed silent.
  Result<std::string_view> read_head();
  /// Returns how many bytes it read, which is 0 only when no more will come.
  std::size_t read(char* to, std::size_t size);

  /// A small write waits for the next, or for flush(), so that a response leaves in one system call.
  bool write(std::string_view bytes);
  bool flush() { return send({}); }

  /// Ends the output and briefly discards input. Closing with input unread would reset the connection,
  /// and the peer could lose the response.
  void linger();

 private:
  enum class Fill { kSome, kStalled, kClosed };
  Fill fill();
  bool send(std::string_view after_pending);
  std::string_view unread() const { return {input_.data() + begin_, end_ - begin_}; }

  int socket_;
  std::optional<TlsSession> tls_;
  std::string input_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::string pending_;
};

}  // namespace sketchcar
