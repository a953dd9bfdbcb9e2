#pragma once

#include <string>
#include <string_view>

#include "promql/model/dialect.h"
#include "sidecar/http/client.h"

namespace sketchcar {

constexpr const char* kSourceHeader = "X-Sketchcar-Source";
constexpr const char* kGuaranteeHeader = "X-Sketchcar-Guarantee";

/// Passes requests to Prometheus. Which may pass is for the table of routes to say. Safe on any thread.
class Proxy {
 public:
  /// `upstream` may be null, and otherwise must outlive this. `pseudonym` is a word that no other process
  /// uses; it goes into the Via header, to catch an upstream URL that leads back here.
  Proxy(HttpClient* upstream, std::string_view pseudonym);

  HttpClient* upstream() const { return upstream_; }

  /// Upstream's own response, or an error in its shape that says why there is none. A long one is streamed.
  HttpResponse forward(const HttpRequest& request) const;
  /// As forward(), but with no upstream it names `version`, from which Grafana learns what it may ask.
  HttpResponse build_info(const HttpRequest& request, PrometheusVersion version) const;

 private:
  HttpClient* upstream_;
  std::string via_;
};

}  // namespace sketchcar
