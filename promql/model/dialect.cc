#include "promql/model/dialect.h"

#include <charconv>

namespace sketchcar {

Result<PrometheusVersion> PrometheusVersion::parse(std::string_view text) {
  const char* const end = text.data() + text.size();
  PrometheusVersion version;
  auto read = std::from_chars(text.data() + (text.starts_with('v') ? 1 : 0), end, version.major);
  const bool has_minor = read.ec == std::errc() && read.ptr != end && *read.ptr == '.';
  if (has_minor) read = std::from_chars(read.ptr + 1, end, version.minor);
  const bool ends_well = read.ptr == end || *read.ptr == '.' || *read.ptr == '-' || *read.ptr == '+';
  if (!has_minor || read.ec != std::errc() || !ends_well || version.minor < 0) {
    return make_error(ErrorCode::kBadData, "{:?} is not a Prometheus version such as 3.5 or 2.42", text);
  }
  if (version.major != 2 && version.major != 3) {
    return make_error(ErrorCode::kUnsupported, "Prometheus {} is not supported; 2.x and 3.x are", text);
  }
  return version;
}

std::string PrometheusVersion::to_string() const { return fmt::format("{}.{}", major, minor); }

}  // namespace sketchcar
