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
  upstream.security = read_client_security(section);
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
  section.read("max_labels_per_series", limits.max_labels_per_series, as_count);
  section.read("max_label_bytes", limits.max_label_bytes, as_size);
  section.read("max_series", limits.max_series, as_count);
  section.read("max_query_bytes", limits.max_query_bytes, as_size);
  section.read("max_query_depth", limits.max_query_depth, as_count);
  section.read("max_regex_bytes", limits.max_regex_bytes, as_size);
  section.read("max_concurrent_queries", limits.max_concurrent_queries, as_count);
  section.read("max_connections", limits.max_connections, as_count);

  // These two defaults are also the most that the parser takes.
  const LimitSettings defaults;
  if (limits.max_query_depth > defaults.max_query_depth.get())
    section.refuse("max_query_depth", fmt::format("can be at most {}", defaults.max_query_depth.get()));
  if (limits.max_regex_bytes > defaults.max_regex_bytes.get())
    section.refuse("max_regex_bytes", fmt::format("can be at most {} bytes", defaults.max_regex_bytes.get()));
  if (limits.max_concurrent_queries >= limits.max_connections) {
    section.refuse("max_connections",
                   fmt::format("must exceed max_concurrent_queries, which is {}, to leave room for writes",
                               limits.max_concurrent_queries.get()));
  }
}

}  // namespace

void read_server_settings(const Section& root, Settings& settings) {
  root.read("listen", settings.listen, parse_listen_address);
  root.read("log_level", settings.log_level, as_log_level);
  settings.upstream = read_upstream(root.section("upstream"));
  read_limits(root.section("limits"), settings.limits);
}

}  // namespace sketchcar
