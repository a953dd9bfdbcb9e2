#pragma once

#include <array>
#include <string>

#include "promql/model/result.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// The parts of a request by which upstream could tell who is asking: every header and parameter that is not
/// known to say nothing of that. It holds secrets, so only its digest is for keeping.
/// The default, which has no part, is Sketchcar itself.
struct Identity {
  using Digest = std::array<unsigned char, 32>;

  /// Fails where the request may say who is asking in a way that cannot be repeated.
  static Result<Identity> of(const HttpRequest& request);

  bool has_parameters() const { return !url_parameters.empty() || !form_parameters.empty(); }
  bool is_anonymous() const { return headers.fields().empty() && !has_parameters(); }
  Digest digest() const;

  Headers headers;              ///< Sorted by name, in lower case.
  std::string url_parameters;   ///< Like the next, as they were encoded.
  std::string form_parameters;  ///< From the body.
};

}  // namespace sketchcar
