// Unlike other settings, these are refused when they are null or empty: they would look guarded, and be open.

#include <algorithm>

#include "config/sections/sections.h"
#include "config/text_file.h"

namespace sketchcar {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

// The messages do not quote the path, in case the secret itself was written in its place.
Result<std::string> as_secret_file(std::string_view path) {
  const Result<std::string> bytes = read_file(std::string(path));
  if (!bytes.ok()) {
    const std::string& message = bytes.error().message;
    const std::size_t cause = message.rfind(": ");
    return invalid_config("cannot read the file{}", cause == std::string::npos ? "" : message.substr(cause));
  }
  const Result<std::string> text = decode_text(*bytes, "");
  const std::string_view secret = text.ok() ? without_blanks(*text) : "";
  if (secret.empty() || std::any_of(secret.begin(), secret.end(), is_control)) {
    return invalid_config("the file must hold the secret alone, on one line");
  }
  return std::string(secret);
}

Result<std::string> as_readable_file(std::string_view text) {
  std::string path(text);
  if (path.find("-----") != std::string::npos) return invalid_config("give the path of a file, not its text");
  if (const Result<std::string> bytes = read_file(path); !bytes.ok()) return bytes.error();
  return path;
}

Result<std::string> as_header_word(std::string_view text) {
  if (!text.empty() &&
      std::none_of(text.begin(), text.end(), [](char c) { return is_control(c) || c == ':'; }))
    return std::string(text);
  return invalid_config("write a name with no colon or line break");
}

std::optional<Credentials> read_credentials(const Section& parent, std::string_view key) {
  const Section section = parent.section(key);
  Credentials credentials;
  section.read_path("bearer_token_file", credentials.secret, as_secret_file);
  section.read("username", credentials.user, as_header_word);
  section.read_path("password_file", credentials.secret, as_secret_file);
  if (!parent.has(key)) return std::nullopt;
  if (!section.has("bearer_token_file")) {
    section.require("username", "grafana");
    section.require("password_file", "/etc/sketchcar/password");
  } else if (section.has("username") || section.has("password_file")) {
    section.refuse("bearer_token_file", "give either this, or username and password_file");
  }
  return credentials;
}

void read_certificate(const Section& section, TlsFiles& files) {
  section.read_path("cert_file", files.cert_file, as_readable_file);
  section.read_path("key_file", files.key_file, as_readable_file);
  if (section.has("cert_file")) section.require("key_file", "/etc/sketchcar/key.pem");
  if (section.has("key_file")) section.require("cert_file", "/etc/sketchcar/cert.pem");
}

}  // namespace

ClientSecurity read_client_security(const Section& section, bool may_be_nats) {
  const Section strict = section.without_nulls();
  ClientSecurity security{.credentials = read_credentials(strict, "auth")};
  if (may_be_nats) strict.read_path("creds_file", security.creds_file, as_readable_file);
  const Section tls = strict.section("tls");
  tls.read_path("ca_file", security.tls.ca_file, as_readable_file);
  read_certificate(tls, security.tls);
  if (!tls.has("cert_file") && !tls.has("key_file")) tls.require("ca_file", "/etc/sketchcar/ca.pem");
  return security;
}

void read_security_settings(const Section& root, Settings& settings) {
  const Section section = root.without_nulls().section("security");
  SecuritySettings& security = settings.security;
  const Section tls = section.section("tls");
  read_certificate(tls, security.tls);
  tls.require("cert_file", "/etc/sketchcar/cert.pem");
  security.read = read_credentials(section, "read");
  security.write = read_credentials(section, "write");
  security.frames = read_credentials(section, "frames");
  section.read("tenant", security.tenant, as_header_word);
  section.read("allow_unauthenticated_reads", security.allows_unauthenticated_reads, as_switch);
}

}  // namespace sketchcar
