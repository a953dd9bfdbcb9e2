#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "promql/model/result.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// Requests to one HTTP server. Targets are relative to its URL. Safe on any thread.
/// A reply of any status is a success; no reply is kUnavailable or kTimeout, with a message naming the
/// server.
class HttpClient {
 public:
  /// Takes a piece of a body, with the reply's status and headers. An error ends the request with that error.
  using BodySink = std::function<Status(const HttpResponse& head, std::string_view piece)>;

  virtual ~HttpClient() = default;

  virtual const std::string& url() const = 0;
  virtual Result<HttpResponse> send(const HttpRequest& request) = 0;
  /// As send(), but the body goes to `sink` as it arrives.
  virtual Result<HttpResponse> stream(const HttpRequest& request, const BodySink& sink) = 0;
};

/// Whether a failure to ask a server shows it to be out of reach.
inline bool is_outage(const Status& upstream) {
  return !upstream.ok() &&
         (upstream.error().code == ErrorCode::kUnavailable || upstream.error().code == ErrorCode::kTimeout);
}

}  // namespace sketchcar
