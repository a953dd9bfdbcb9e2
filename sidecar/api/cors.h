#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sidecar/http/client.h"
#include "sidecar/http/server.h"

namespace sketchcar {

/// Lets a page from another origin read Prometheus's API here just where upstream would let it. With no
/// upstream any page may, as Prometheus allows by default. Safe on any thread.
class Cors {
 public:
  /// `upstream` may be null, and otherwise must outlive this.
  explicit Cors(HttpClient* upstream) : upstream_(upstream) {}

  /// Answers a preflight request itself, and adds headers to what `handler` makes of any other.
  HttpResponse serve(const HttpServer::Handler& handler, HttpRequest request);

 private:
  struct Rule {
    Headers headers;
    Caller::Steady::time_point stale_at;
  };

  Headers headers_for(const HttpRequest& preflight);

  HttpClient* const upstream_;
  std::mutex mutex_;
  std::map<std::string, Rule> rules_;
};

}  // namespace sketchcar
