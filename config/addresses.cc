#include <algorithm>
#include <charconv>

#include "config/load.h"
#include "config/values.h"

namespace sketchcar {
namespace {

struct Authority {
  std::string_view host;  // Without an IPv6 address's brackets.
  std::optional<int> port;
};

bool is_host_character(char c) { return is_word_character(c) || c == '.' || c == '-'; }
bool is_ipv6_character(char c) { return is_host_character(c) || c == ':' || c == '%'; }

std::optional<Authority> split_authority(std::string_view text) {
  const bool is_ipv6 = text.starts_with('[');
  const std::size_t host_end = is_ipv6 ? text.find(']') : std::min(text.find(':'), text.size());
  if (host_end == std::string_view::npos) return std::nullopt;
  const std::string_view host = is_ipv6 ? text.substr(1, host_end - 1) : text.substr(0, host_end);
  if (!std::all_of(host.begin(), host.end(), is_ipv6 ? is_ipv6_character : is_host_character))
    return std::nullopt;
  if (is_ipv6 && host.empty()) return std::nullopt;

  text.remove_prefix(host_end + (is_ipv6 ? 1 : 0));
  if (text.empty()) return Authority{host, std::nullopt};
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), port);
  if (text[0] != ':' || error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return Authority{host, port};
}

Status check_path_prefix(std::string_view path) {
  for (const std::string_view route :
       {"/api/v1", "/api/v1/query", "/api/v1/query_range", "/api/v1/read", "/api/v1/write", "/graph"}) {
    if (path.ends_with(route)) return invalid_config("give Prometheus's base URL, without {}", route);
  }
  return {};
}

}  // namespace

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const std::optional<Authority> address = split_authority(without_blanks(text));
  if (!address || !address->port) {
    return invalid_config("{:?} is not a host and a port up to 65535, such as 127.0.0.1:9095 or [::1]:9095",
                          text);
  }
  return ListenAddress{address->host.empty() ? "0.0.0.0" : lower_case(address->host), *address->port};
}

// The messages never quote the URL, which may hold a password.
Result<std::string> parse_upstream_url(std::string_view text) {
  text = without_blanks(text);
  const std::size_t scheme_size = text.find("://");
  const std::string scheme = lower_case(text.substr(0, scheme_size));
  if (scheme_size == std::string_view::npos || (scheme != "http" && scheme != "https")) {
    return invalid_config("the URL must start with http:// or https://, as in http://127.0.0.1:9090");
  }
  std::string_view rest = text.substr(scheme_size + 3);
  if (rest.find_first_of("?# \t\r\n") != std::string_view::npos) {
    return invalid_config(
        "the URL must have no query, fragment or blank; in a password, write ? as %3F and # as %23");
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);

  const std::string_view authority = rest.substr(0, rest.find('/'));
  const std::optional<Authority> server = split_authority(authority.substr(authority.rfind('@') + 1));
  if (!server || server->host.empty() || server->port == 0) {
    return invalid_config(
        "the URL needs a host, and any port must be from 1 to 65535, as in http://127.0.0.1:9090");
  }
  if (rest.find('@', authority.size()) != std::string_view::npos) {
    return invalid_config(
        "the URL has an @ after a slash; in a password write / as %2F, and in a path @ as %40");
  }
  RETURN_IF_ERROR(check_path_prefix(rest.substr(authority.size())));
  return fmt::format("{}://{}", scheme, rest);
}

}  // namespace sketchcar
