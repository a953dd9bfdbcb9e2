#include "sidecar/cli/doctor_obstacles.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "promql/model/time_text.h"
#include "sidecar/security/review.h"
#include "sidecar/upstream/feed_check.h"
#include "sidecar/upstream/suitability.h"

namespace sketchcar {
namespace {

using Obstacles = std::vector<Obstacle>;

constexpr bool kFatal = true;

std::string remedy_for_forwarding(const UpstreamFacts& facts) {
  if (!facts.unknown_version.empty()) return "Use a Sketchcar that knows this version.";
  if (!facts.has_remote_read) return "Run Sketchcar beside a Prometheus that scrapes these series.";
  if (!facts.unsafe_features.empty())
    return fmt::format("Take {} out of Prometheus's --enable-feature.", facts.unsafe_features);
  return "Set that in Sketchcar's settings, or let it reach Prometheus's /api/v1/status/ routes.";
}

void check_server(const Survey& survey, const Settings& settings, Millis now, Obstacles& found) {
  const ForwardingRules rules = forwarding_rules_for(survey.facts, {}, settings, now);
  if (!rules.why_all.empty())
    found.push_back(
        {"Every query is forwarded: " + rules.why_all, remedy_for_forwarding(survey.facts), kFatal});
  if (!rules.why_unaudited.empty()) {
    found.push_back(
        {rules.why_unaudited + ", so each shape of query is forwarded until an audit agrees",
         "Expect a slower start. A newer Sketchcar, or access to /api/v1/status/flags, spares it."});
  }
}

void check_routes(const Survey& survey, const Settings& settings, Obstacles& found) {
  if (const Status reviewed = review_settings(settings); !reviewed.ok()) {
    found.push_back({"A server refuses these settings: " + reviewed.error().message,
                     "Change that in the file that --config names.", kFatal});
  }
  if (!survey.access.ok()) {
    found.push_back({"A guard in front of Prometheus holds Sketchcar back: " + survey.access.error().message,
                     "Give the URL of Prometheus itself, or set upstream.auth to an account that sees all.",
                     !settings.security.read && !settings.security.allows_unauthenticated_reads});
  }
  if (!survey.remote_read.ok()) {
    found.push_back({"Remote read fails, so neither history nor the newest samples can be fetched: " +
                         survey.remote_read.error().message,
                     "Let POST /api/v1/read through to Prometheus.", kFatal});
  }
  if (!survey.own) {
    found.push_back(
        {"Prometheus's /metrics are out of reach, so lost samples and changes to its past show late",
         "Let GET /metrics through to Prometheus."});
  }
}

void check_stores(const Survey& survey, Millis now, Obstacles& found) {
  if (survey.stores.empty()) return;
  const Millis until = shared_until(survey.stores);
  const std::string which = until >= now ? "every query is"
                            : until > kStartOfTime
                                ? "queries that reach back to " + format_rfc3339(until) + " are"
                                : "queries that have its required_matchers are";
  found.push_back(
      {fmt::format("A store of Prometheus's remote_read may add samples, so {} forwarded", which),
       "Give that entry required_matchers that dashboards do not use, or turn off its read_recent.",
       until >= now});
}

void check_feed(const Survey& survey, const Settings& settings, Obstacles& found) {
  constexpr Millis kShortFlushDeadline = 10 * kSecond;
  if (!survey.entry) {
    found.push_back({survey.facts.shows_config
                         ? fmt::format("No remote_write entry leads to port {} yet", settings.listen.port)
                         : "The configuration is hidden, so a remote_write entry may be missing",
                     "Add this to prometheus.yml:\n" + remote_write_block(settings, settings.listen.port)});
    return;
  }
  for (const std::string& flaw : flaws_of(*survey.entry, settings.ingest))
    found.push_back({"The remote_write entry " + flaw, "Change that in prometheus.yml."});
  if (survey.flush_deadline > kShortFlushDeadline) {
    found.push_back({fmt::format("While Sketchcar is down, a stop or a reload of Prometheus can hang for {}",
                                 format_duration(survey.flush_deadline.value_or(0))),
                     "Start Prometheus with --storage.remote.flush-deadline=5s."});
  }
}

void check_histograms(const Survey& survey, Obstacles& found) {
  constexpr std::string_view kVersion2 = "protobuf_message: io.prometheus.write.v2.Request";
  constexpr std::string_view kVersion1 = "send_native_histograms: true";
  const OwnMetrics own = survey.own.value_or(OwnMetrics());
  if (own.histograms_appended == 0 && survey.footprint.value_or(Footprint()).components == 0) return;
  const std::string entry = survey.entry.value_or(RemoteWriteEntry()).text;
  if (entry.find(kVersion2) != std::string::npos) return;
  if (entry.find(kVersion1) != std::string::npos && own.custom_histograms_dropped == 0) return;
  found.push_back(
      {"Remote write leaves out native histograms, so they are polled, which costs Prometheus more",
       fmt::format("Add \"{}\" to the remote_write entry.",
                   survey.facts.dialect.since(3, 0) ? kVersion2 : kVersion1)});
}

void check_metrics(const Exclusions::Reasons& reasons, std::string remedy, bool is_fatal, Obstacles& found) {
  constexpr std::size_t kMostNamed = 5;
  if (reasons.empty()) return;
  std::vector<std::string> names;
  for (const auto& [name, reason] : reasons) names.push_back(name);
  if (names.size() > kMostNamed + 1) {
    names.resize(kMostNamed);
    names.push_back(fmt::format("and {} more", reasons.size() - kMostNamed));
  }
  found.push_back({fmt::format("Queries on these metrics are forwarded: {}. For {}, {}",
                               fmt::join(names, ", "), names.front(), reasons.begin()->second),
                   std::move(remedy), is_fatal});
}

}  // namespace

std::vector<Obstacle> find_obstacles(const Survey& survey, const Settings& settings, Millis now) {
  if (survey.is_agent) {
    return {{"Prometheus runs in agent mode, so it keeps no history and answers no queries",
             "Run Sketchcar beside the Prometheus that Grafana asks.", kFatal}};
  }
  Obstacles found;
  check_server(survey, settings, now, found);
  if (!survey.facts.has_remote_read) return found;
  check_routes(survey, settings, found);
  check_stores(survey, now, found);
  check_metrics(
      survey.relabeled,
      "Take write_relabel_configs out of Sketchcar's entry, or have its rules match on __name__ first.",
      survey.held.empty(), found);
  check_metrics(survey.ambiguous, "Give the external label a name or a value that no series has.",
                survey.held.empty(), found);
  check_feed(survey, settings, found);
  check_histograms(survey, found);
  return found;
}

}  // namespace sketchcar
