#pragma once

#include <optional>
#include <string>

#include "config/live.h"

namespace sketchcar {

/// A bearer token, or with a user a password. `secret` must reach no message and no file.
struct Credentials {
  std::string user;
  Live<std::string> secret;
  bool operator==(const Credentials&) const = default;
};

/// Paths of PEM files, each empty where it is not set.
struct TlsFiles {
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  bool operator==(const TlsFiles&) const = default;
};

/// How to trust another server, and what to show it.
struct ClientSecurity {
  std::optional<Credentials> credentials;
  TlsFiles tls;
  std::string creds_file;  ///< For NATS: the path of a user's JWT and seed.

  bool has_tls_files() const { return tls != TlsFiles{}; }
  bool operator==(const ClientSecurity&) const = default;
};

/// What the listener demands. A kind of request that has no credentials here is open to all.
struct SecuritySettings {
  TlsFiles tls;
  std::optional<Credentials> read;
  std::optional<Credentials> write;
  std::optional<Credentials> frames;
  std::string tenant;  ///< The X-Scope-OrgID whose data this process holds; empty for none.
  bool allows_unauthenticated_reads = false;  ///< Even of what upstream guards.

  bool has_tls() const { return !tls.cert_file.empty(); }
  bool operator==(const SecuritySettings&) const = default;
};

}  // namespace sketchcar
