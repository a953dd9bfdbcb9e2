#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "promql/model/result.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// A request line and its header fields, exactly as they were sent.
struct RequestHead {
  HttpRequest request;                          ///< Without its body.
  std::optional<std::uint64_t> body_bytes = 0;  ///< Nothing where the body is chunked.
  bool expects_continue = false;
  bool keeps_alive = false;
};

/// Fails with kBadData on what is not HTTP/1, and wherever the body's length could be read in two ways.
Result<RequestHead> parse_request_head(std::string_view text);

/// `headers` without those that describe one connection or one framing of the body (RFC 9110, 7.6.1).
Headers end_to_end(const Headers& headers);

}  // namespace sketchcar
