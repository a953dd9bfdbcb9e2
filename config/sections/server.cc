#include "config/load.h"
#include "config/sections/sections.h"

namespace sketchcar {
namespace {

Result<std::string> as_log_level(std::string_view text) {
  if (equals_ignoring_case(text, "warn")) text = "warning";
  return as_choice(text, {"debug", "info", "warning", "error", "off"});
}

std::optional<UpstreamSettings> read_upstream(const Section& section) {
  UpstreamSettings upstream;
  section.read("url", upstream.url, parse_upstream_url);
  section.read("timeout", upstream.timeout, as_positive_duration);
  section.read("max_concurrent_queries", upstream.max_concurrent_queries, as_count);
  if (section.empty()) return std::nullopt;
  section.require("url", "http://127.0.0.1:9090");
  return upstream;
}

void read_limits(const Section& section, LimitSettings& limits) {
  section.read("max_body_bytes", limits.max_body_bytes, as_size);
  section.read("max_decoded_bytes", limits.max_decoded_bytes, as_size);
  section.read("max_concurrent_writes", limits.max_concurrent_writes, as_count);
  section.read("max_points", limits.max_points, as_count);
  section.read("query_timeout", limits.query_timeout, as_positive_duration);
}

}  // namespace

void read_server_settings(const Section& root, Settings& settings) {
  root.read("listen", settings.listen, parse_listen_address);
  root.read("log_level", settings.log_level, as_log_level);
  settings.upstream = read_upstream(root.section("upstream"));
  read_limits(root.section("limits"), settings.limits);
}

}  // namespace sketchcar
