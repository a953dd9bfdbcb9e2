#include "sidecar/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace sketchcar {
namespace {

Error unusable(const std::string& path, std::string_view wanted) {
  ERR_clear_error();
  return make_error(ErrorCode::kInvalidConfig, "{} is not {}", path, wanted);
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {}

Result<TlsContext> TlsContext::load(const TlsFiles& files) {
  TlsContext loaded;
  loaded.files_ = files;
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

ssl_ctx_st* TlsContext::share() const {
  SSL_CTX_up_ref(context_.get());
  return context_.get();
}

}  // namespace sketchcar
