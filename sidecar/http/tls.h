#pragma once

#include <sys/types.h>

#include <memory>
#include <string_view>

#include "config/security_settings.h"
#include "promql/model/result.h"

struct ssl_ctx_st;
struct ssl_st;

namespace sketchcar {

/// The server's side of TLS on one blocking socket, which it does not own. The first read shakes hands.
/// One thread at a time.
class TlsSession {
 public:
  /// As recv(): 0 at the end, and -1 with errno EAGAIN where the socket's timeout has passed.
  ssize_t read(char* to, std::size_t size);
  bool write(std::string_view bytes);
  void end_output();

 private:
  friend class TlsContext;
  explicit TlsSession(ssl_st* session);
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

/// A certificate and its key, for TLS 1.2 and later. Safe on any thread.
class TlsContext {
 public:
  /// Fails with kInvalidConfig, naming the file that is not what it should be.
  static Result<TlsContext> load(const TlsFiles& files);

  Result<TlsSession> accept(int socket) const;

 private:
  TlsContext();
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace sketchcar
