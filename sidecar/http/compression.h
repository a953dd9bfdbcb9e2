#pragma once

#include <string_view>

#include "sidecar/http/message.h"

namespace sketchcar {

/// What compress() holds until the response has been sent.
constexpr std::size_t kCompressionBytes = 512 << 10;

/// Whether gzip is among the request's `accept_encoding`, and would gain enough on `response`.
/// Over loopback it never does: copying the text is quicker.
bool is_worth_compressing(const HttpResponse& response, std::string_view accept_encoding,
                          std::string_view peer_address);

/// Gzips the body now, and any rest as it is read.
void compress(HttpResponse& response);

}  // namespace sketchcar
