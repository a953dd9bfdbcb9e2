#pragma once

#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

/// Where an HTTP server is.
struct ServerUrl {
  std::string origin;  ///< "http://host:9090"
  std::string path;    ///< Empty, or with a leading slash and no trailing one.
  int port = 0;        ///< The scheme's own where none is written.
  std::string user;
  std::string password;
  std::string host;  ///< Without an IPv6 address's brackets.

  /// Ignores any query string. Fails with kInvalidConfig, and never quotes the URL.
  static Result<ServerUrl> parse(std::string_view url);
  std::string without_credentials() const { return origin + path; }
};

}  // namespace sketchcar
