#pragma once

#include "config/settings.h"
#include "precompute/look_up.h"
#include "sidecar/http/message.h"

namespace sketchcar {

struct LookUpParameters {
  LookUp look_up;
  std::size_t limit = 0;  ///< None for 0.
};

/// Reads a request as Prometheus `version` does. Fails with kBadData where that would, and with kTooLarge
/// past `limits`. The selectors count against `allowance`.
Result<LookUpParameters> parse_look_up_parameters(const HttpRequest& request, LookUp::Kind kind,
                                                  PrometheusVersion version, const LimitSettings& limits,
                                                  Allowance& allowance);

}  // namespace sketchcar
