#include "sidecar/upstream/suitability.h"

#include <utility>

#include "promql/model/time_text.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr PrometheusVersion kLastOfVersion2{2, 55};

std::string why_all(const UpstreamFacts& facts, Millis shared_until, const Settings& settings, Millis now) {
  if (!facts.unknown_version.empty())
    return fmt::format("upstream is Prometheus {:?}, and only 2.x and 3.x are known", facts.unknown_version);
  if (!facts.has_remote_read)
    return fmt::format("upstream is {}, which has no remote read to fetch samples from", facts.other_product);
  if (!facts.unsafe_features.empty()) {
    return fmt::format("upstream runs with --enable-feature={}, under which local answers may differ",
                       facts.unsafe_features);
  }
  if (!facts.shows_version && !settings.prometheus_version) {
    return fmt::format("upstream {}names no Prometheus version; set defaults.prometheus_version",
                       facts.other_product.empty() ? "" : "is " + facts.other_product + ", and ");
  }
  if (!facts.shows_config && !settings.ingest.external_labels)
    return "upstream does not show its external labels; set ingest.external_labels, to {} if it has none";
  if (shared_until >= now) {
    return "upstream's remote_read store may add to any time: it has read_recent, upstream has no block that "
           "is "
           "old enough, or its configuration, flags or /metrics are hidden";
  }
  return {};
}

std::string why_unaudited(const UpstreamFacts& facts, const Settings& settings) {
  const PrometheusVersion version = facts.dialect.version;
  const PrometheusVersion known = version.major == 2 ? kLastOfVersion2 : kNewestKnownVersion;
  if (version > known) {
    return fmt::format("Prometheus {} is newer than {}, the newest that is known", version.to_string(),
                       known.to_string());
  }
  // Whoever sets the version vouches for what it means.
  if (!facts.shows_flags && !settings.prometheus_version)
    return fmt::format("Prometheus {} does not show its feature flags", version.to_string());
  return {};
}

}  // namespace

ForwardingRules forwarding_rules_for(const UpstreamFacts& facts, std::vector<RemoteStore> stores,
                                     const Settings& settings, Millis now) {
  ForwardingRules rules{.why_all = why_all(facts, shared_until(stores), settings, now)};
  if (rules.why_all.empty()) rules.why_unaudited = why_unaudited(facts, settings);
  rules.remote_stores = std::move(stores);
  return rules;
}

void log_changes(const ForwardingRules& before, const ForwardingRules& rules) {
  if (!rules.why_all.empty()) {
    if (rules.why_all != before.why_all) log_warning("every query is forwarded: {}", rules.why_all);
    return;
  }
  if (!before.why_all.empty()) log_info("queries may be answered locally again");
  if (!rules.why_unaudited.empty() && rules.why_unaudited != before.why_unaudited)
    log_info("{}; each shape of query is forwarded until an audit agrees", rules.why_unaudited);
  const Millis until = shared_until(rules.remote_stores);
  if (until > kStartOfTime && until != shared_until(before.remote_stores)) {
    log_info(
        "queries that reach back to {} are forwarded, since upstream's remote_read store may add to them",
        format_rfc3339(until));
  }
}

}  // namespace sketchcar
