#include "sidecar/upstream/facts.h"

#include "promql/model/time_text.h"
#include "sidecar/http/api_reply.h"
#include "sidecar/upstream/feature_flags.h"

namespace sketchcar {
namespace {

// Other servers have this route too, and give a version of their own or a made-up one. Requires that the
// flags and the configuration have been read.
Status read_version(HttpClient& upstream, UpstreamFacts& facts) {
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, "/api/v1/status/buildinfo"));
  const std::string text = text_at(data, "version");
  if (data.contains("application")) facts.other_product = text_at(data, "application").substr(0, 100);
  // VictoriaMetrics gives this version. Its older releases give none, and show by how they refuse a route.
  bool is_victoria_metrics = data.size() == 1 && text == "2.24.0";
  if (data == Json::object()) {
    ASSIGN_OR_RETURN(const HttpResponse reply, upstream.send({.method = "GET", .target = "/api/v1/read"}));
    is_victoria_metrics = reply.status == 400 && is_missing_route(reply);
  }
  if (is_victoria_metrics) {
    facts.other_product = "VictoriaMetrics";
    facts.has_remote_read = false;
  }
  // Prometheus has had the route since 2.14. Cortex is at 1.x, and shows no configuration.
  const bool is_below_2 = text.starts_with("0.") || text.starts_with("1.");
  if (facts.other_product.empty() && is_below_2 && !facts.shows_config)
    facts.other_product = fmt::format("another product at version {:?}", text.substr(0, 100));
  if (!facts.other_product.empty()) return {};

  const Result<PrometheusVersion> version = PrometheusVersion::parse(text);
  if (version.ok()) {
    facts.dialect.version = *version;
    facts.shows_version = true;
  } else if (version.error().code == ErrorCode::kUnsupported) {
    facts.unknown_version = text.substr(0, 100);
  }
  return {};
}

Status read_flags(HttpClient& upstream, UpstreamFacts& facts) {
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, "/api/v1/status/flags"));
  if (const auto lookback = parse_duration(text_at(data, "query.lookback-delta")); !lookback.ok()) {
    facts.assumptions.push_back(fmt::format("upstream does not show its lookback; assuming {}",
                                            format_duration(facts.dialect.lookback)));
  } else if (*lookback > 0) {
    facts.dialect.lookback = *lookback;
  }
  if (const auto block = parse_duration(text_at(data, "storage.tsdb.min-block-duration")); block.ok())
    facts.min_block_duration = *block;
  if (data.contains("query.replica-label")) {
    facts.other_product = "Thanos Query";
    facts.has_remote_read = false;
  }
  facts.shows_flags = !data.empty();
  facts.dialect.has_experimental_functions = has_experimental_functions(text_at(data, "enable-feature"));
  facts.unsafe_features = unsafe_features(text_at(data, "enable-feature"));
  return {};
}

Status read_config(HttpClient& upstream, UpstreamFacts& facts) {
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, "/api/v1/status/config"));
  if (text_at(data, "yaml").empty()) {
    facts.assumptions.emplace_back("upstream does not show its configuration; assuming no write relabelling");
    return {};
  }
  ASSIGN_OR_RETURN(PrometheusConfig config, parse_prometheus_config(text_at(data, "yaml")));
  if (config.evaluation_interval > 0) facts.dialect.default_subquery_step = config.evaluation_interval;
  facts.external_labels = std::move(config.external_labels);
  facts.scrape_interval = config.scrape_interval;
  facts.longest_scrape_timeout = config.longest_scrape_timeout;
  facts.shows_config = true;
  facts.remote_writes = std::move(config.remote_writes);
  facts.remote_reads = std::move(config.remote_reads);
  return {};
}

Status look_for_remote_read(HttpClient& upstream, UpstreamFacts& facts) {
  const std::string no_queries(1, '\0');  // An empty message, under Snappy.
  const Headers headers{{"Content-Type", "application/x-protobuf"}, {"Content-Encoding", "snappy"}};
  ASSIGN_OR_RETURN(const HttpResponse reply, upstream.send({"POST", "/api/v1/read", headers, no_queries}));
  facts.has_remote_read = !is_missing_route(reply) && reply.status != 405 && reply.status != 501;
  return {};
}

// A store of `remote_read` cannot list label values, and Prometheus warns of that. How far the store reaches
// is not known without the configuration.
Status look_for_remote_stores(HttpClient& upstream, UpstreamFacts& facts) {
  ASSIGN_OR_RETURN(const HttpResponse reply,
                   upstream.send({.method = "GET", .target = "/api/v1/label/__name__/values?start=0&end=0"}));
  const Json body = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (text_at(body, "warnings").find("not implemented") != std::string::npos)
    facts.remote_reads.push_back({.reads_recent = true});
  return {};
}

Status read_run(HttpClient& upstream, UpstreamFacts& facts) {
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, "/api/v1/status/runtimeinfo"));
  facts.started_at = text_at(data, "startTime");
  if (const auto time = parse_api_time(text_at(data, "lastConfigTime")); time.ok())
    facts.configured_at = *time;
  return {};
}

Status check_query_api(HttpClient& upstream) {
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, "/api/v1/query?query=1"));
  if (!data.is_null()) return {};
  return make_error(ErrorCode::kUnavailable,
                    "upstream {} has no /api/v1/query; does upstream.url lack Prometheus's path prefix?",
                    upstream.url());
}

}  // namespace

Result<UpstreamFacts> fetch_facts(HttpClient& upstream, const Dialect& assumed) {
  UpstreamFacts facts{.dialect = assumed};
  RETURN_IF_ERROR(read_flags(upstream, facts));
  RETURN_IF_ERROR(read_config(upstream, facts));
  RETURN_IF_ERROR(read_version(upstream, facts));
  if (facts.shows_config) RETURN_IF_ERROR(read_run(upstream, facts));
  if (!facts.shows_version && !facts.shows_config) RETURN_IF_ERROR(check_query_api(upstream));
  if (facts.has_remote_read && !facts.other_product.empty())
    RETURN_IF_ERROR(look_for_remote_read(upstream, facts));
  if (facts.has_remote_read && !facts.shows_config) RETURN_IF_ERROR(look_for_remote_stores(upstream, facts));
  return facts;
}

Result<std::string> fetch_run_stamp(HttpClient& upstream) {
  ASSIGN_OR_RETURN(const Json data, fetch_data(upstream, "/api/v1/status/runtimeinfo"));
  // A reload that fails may still have rebuilt the write queues.
  return text_at(data, "startTime") + text_at(data, "lastConfigTime") + text_at(data, "reloadConfigSuccess");
}

}  // namespace sketchcar
