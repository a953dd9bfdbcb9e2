#include <algorithm>
#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/url_view.hpp>
#include <charconv>

#include "config/load.h"
#include "config/server_url.h"
#include "config/values.h"

namespace sketchcar {
namespace {

namespace urls = boost::urls;

/// A URL whose credentials are still as they were written.
struct SplitUrl {
  ServerUrl server;
  std::string_view credentials;
};

bool is_host_character(char c) { return is_word_character(c) || c == '.' || c == '-' || c == ':'; }

/// Without an IPv6 address's brackets. The standard allows far more in a name than any resolver does.
std::optional<std::string> host_of(const urls::authority_view& authority) {
  const std::string_view host(authority.encoded_host_address().data(),
                              authority.encoded_host_address().size());
  if (!std::all_of(host.begin(), host.end(), is_host_character)) return std::nullopt;
  return std::string(host);
}

// The library's own number wraps around past 65535.
std::optional<int> port_of(const urls::authority_view& authority) {
  const auto digits = authority.port();
  std::uint16_t port = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), port).ec != std::errc())
    return std::nullopt;
  return port;
}

// The messages never quote the URL, which may hold a password. The library is not shown that either, since
// people write passwords with characters that a URL may not have.
Result<SplitUrl> split_url(std::string_view text) {
  const std::size_t scheme_size = text.find("://");
  const std::string scheme = lower_case(text.substr(0, scheme_size));
  if (scheme_size == std::string_view::npos || (scheme != "http" && scheme != "https")) {
    return invalid_config("the URL must start with http:// or https://, as in http://127.0.0.1:9090");
  }
  std::string_view rest = text.substr(0, text.find('?')).substr(scheme_size + 3);
  SplitUrl split;
  if (const std::size_t at = rest.substr(0, rest.find('/')).rfind('@'); at != std::string_view::npos) {
    split.credentials = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);

  const std::string plain = fmt::format("{}://{}", scheme, rest);
  const auto url = urls::parse_uri(plain);
  const std::string host = url ? host_of(url->authority()).value_or("") : "";
  const int default_port = scheme == "https" ? 443 : 80;
  const int port = url && url->has_port() ? port_of(url->authority()).value_or(0) : default_port;
  if (host.empty() || port == 0) {
    return invalid_config(
        "the URL has no host, or a character that needs escaping, or a port that is not from 1 to 65535; "
        "write it like http://127.0.0.1:9090");
  }
  split.server = {.origin = std::string(url->encoded_origin()),
                  .path = std::string(url->encoded_path()),
                  .port = port,
                  .host = host};
  return split;
}

Status check_path_prefix(std::string_view path) {
  for (const std::string_view route :
       {"/api/v1", "/api/v1/query", "/api/v1/query_range", "/api/v1/read", "/api/v1/write", "/graph"}) {
    if (path.ends_with(route)) return invalid_config("give Prometheus's base URL, without {}", route);
  }
  return {};
}

}  // namespace

Result<ServerUrl> ServerUrl::parse(std::string_view url) {
  ASSIGN_OR_RETURN(SplitUrl split, split_url(url));
  const std::size_t colon = std::min(split.credentials.find(':'), split.credentials.size());
  const auto user = urls::make_pct_string_view(split.credentials.substr(0, colon));
  const auto password =
      urls::make_pct_string_view(split.credentials.substr(std::min(colon + 1, split.credentials.size())));
  if (!user || !password) return invalid_config("a % in the URL's credentials must be written as %25");
  split.server.user = user->decode();
  split.server.password = password->decode();
  return std::move(split.server);
}

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const auto address = urls::parse_authority(without_blanks(text));
  const std::optional<std::string> host =
      address && !address->has_userinfo() ? host_of(*address) : std::nullopt;
  if (!host || !port_of(*address)) {
    return invalid_config("{:?} is not a host and a port up to 65535, such as 127.0.0.1:9095 or [::1]:9095",
                          text);
  }
  return ListenAddress{host->empty() ? "0.0.0.0" : lower_case(*host), *port_of(*address)};
}

Result<std::string> parse_upstream_url(std::string_view text) {
  text = without_blanks(text);
  if (text.find_first_of("?# \t\r\n") != std::string_view::npos) {
    return invalid_config(
        "the URL must have no query, fragment or blank; in a password, write ? as %3F and # as %23");
  }
  ASSIGN_OR_RETURN(const SplitUrl split, split_url(text));
  if (split.server.path.find('@') != std::string::npos) {
    return invalid_config(
        "the URL has an @ after a slash; in a password write / as %2F, and in a path @ as %40");
  }
  RETURN_IF_ERROR(check_path_prefix(split.server.path));
  std::string url = split.server.without_credentials();
  if (!split.credentials.empty()) url.insert(url.find("//") + 2, fmt::format("{}@", split.credentials));
  return url;
}

}  // namespace sketchcar
