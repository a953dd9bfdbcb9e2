#include "sidecar/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>

namespace sketchcar {
namespace {

constexpr std::string_view kPlainRefusal =
    "HTTP/1.0 400 Bad Request\r\nConnection: close\r\nContent-Length: 32\r\n\r\nthis port speaks TLS; use "
    "https\n";

Error unusable(const std::string& path, std::string_view wanted) {
  ERR_clear_error();
  return make_error(ErrorCode::kInvalidConfig, "{} is not {}", path, wanted);
}

}  // namespace

TlsSession::TlsSession(ssl_st* session) : session_(session, SSL_free) {}

ssize_t TlsSession::read(char* to, std::size_t size) {
  ERR_clear_error();
  std::size_t count = 0;
  if (SSL_read_ex(session_.get(), to, size, &count) == 1) return static_cast<ssize_t>(count);
  const bool was_interrupted = errno == EINTR;
  if (SSL_get_error(session_.get(), 0) == SSL_ERROR_WANT_READ) {
    errno = was_interrupted ? EINTR : EAGAIN;
    return -1;
  }
  if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST)
    send(SSL_get_fd(session_.get()), kPlainRefusal.data(), kPlainRefusal.size(), MSG_NOSIGNAL);
  return 0;
}

bool TlsSession::write(std::string_view bytes) {
  std::size_t count = 0;
  return bytes.empty() || SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &count) == 1;
}

void TlsSession::end_output() { SSL_shutdown(session_.get()); }

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {}

Result<TlsContext> TlsContext::load(const TlsFiles& files) {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to its sockets without MSG_NOSIGNAL.
  TlsContext loaded;
  SSL_CTX* const context = loaded.context_.get();
  if (context == nullptr) return Error{ErrorCode::kInvalidConfig, "OpenSSL cannot be set up"};
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  // The default would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (!files.ca_file.empty() && SSL_CTX_load_verify_locations(context, files.ca_file.c_str(), nullptr) != 1)
    return unusable(files.ca_file, "a list of PEM certificates");
  if (files.cert_file.empty()) return loaded;
  if (SSL_CTX_use_certificate_chain_file(context, files.cert_file.c_str()) != 1)
    return unusable(files.cert_file, "a PEM certificate");
  if (SSL_CTX_use_PrivateKey_file(context, files.key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return unusable(files.key_file, "the unencrypted PEM key of " + files.cert_file);
  }
  return loaded;
}

Result<TlsSession> TlsContext::accept(int socket) const {
  TlsSession accepted(SSL_new(context_.get()));
  if (!accepted.session_ || SSL_set_fd(accepted.session_.get(), socket) != 1)
    return Error{ErrorCode::kUnavailable, "there is no memory for a TLS session"};
  SSL_set_accept_state(accepted.session_.get());
  return accepted;
}

}  // namespace sketchcar
