#pragma once

#include <string>
#include <string_view>

#include "promql/model/result.h"
#include "promql/model/time.h"

namespace sketchcar {

// The parsers fail with kBadData, in Prometheus's words.

/// Integers with the units y, w, d, h, m, s and ms, largest first: "1h30m".
Result<Millis> parse_duration(std::string_view text);
/// A request's `step` or `timeout`: seconds as a float, or a duration.
Result<Millis> parse_api_duration(std::string_view text);
/// A request's `time`, `start` or `end`: Unix seconds as a float, or RFC 3339.
Result<Millis> parse_api_time(std::string_view text);

std::string format_duration(Millis duration);  // "1h30m", "0s", "-5m"
std::string format_seconds(Millis time);       // "1700000000.250", as the API reads it back exactly
std::string format_rfc3339(Millis time);       // "2023-11-14T22:13:20Z", for people

}  // namespace sketchcar
