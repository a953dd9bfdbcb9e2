#include "sidecar/upstream/watcher.h"

#include "optimizer/planner.h"
#include "promql/model/time_text.h"
#include "sidecar/log.h"
#include "sidecar/upstream/relabeling.h"

namespace sketchcar {
namespace {

constexpr Millis kPollInterval = 2 * kSecond;
constexpr Millis kRetryInterval = 500;
constexpr Millis kAmbiguityInterval = 10 * kSecond;

std::string describe(const std::vector<RelabelRule>& rules) {
  std::string text;
  for (const RelabelRule& rule : rules) {
    text += "(" + rule.action;
    for (const std::string& label : rule.source_labels) text += " " + label;
    text += fmt::format(" '{}' '{}' {})", rule.separator, rule.regex, rule.target_label);
  }
  return text;
}

}  // namespace

UpstreamWatcher::UpstreamWatcher(const Settings& settings, int port, HttpClient& upstream, Engine& engine,
                                 Clock clock)
    : settings_(settings),
      port_(port),
      upstream_(upstream),
      engine_(engine),
      clock_(std::move(clock)),
      trusted_until_(clock_() - settings.ingest.allowed_lateness) {}

Millis UpstreamWatcher::poll() {
  const Status status = follow();
  engine_.note_upstream(status);
  const std::string error = status.ok() ? "" : status.error().message;
  if (error != last_error_) {
    status.ok() ? log_info("upstream {} answers again", upstream_.url()) : log_warning("{}", error);
    last_error_ = error;
  }
  return status.ok() ? kPollInterval : kRetryInterval;
}

Status UpstreamWatcher::follow() {
  const std::optional<Millis> stream_time = engine_.store().status().stream_time;
  const Millis asked_at = std::min(clock_(), stream_time.value_or(kEndOfTime));
  ASSIGN_OR_RETURN(const std::string stamp, fetch_run_stamp(upstream_));

  // Samples taken before the first answer may equally have had a restart between them.
  const bool has_changed = stamp != run_stamp_;
  if (has_changed && (run_stamp_ || stream_time)) {
    log_info("upstream may have restarted or reloaded; what it wrote since {} will be fetched again",
             format_rfc3339(trusted_until_));
    engine_.store().distrust_stream_since(trusted_until_);
  }
  // The stamp counts whole seconds, so a second reload could hide behind the first.
  if (has_changed || stamp_just_changed_ || stamp.empty()) RETURN_IF_ERROR(refresh_facts());
  if (clock_() >= next_ambiguity_check_) RETURN_IF_ERROR(find_ambiguous_metrics());
  if (has_news_) publish();

  run_stamp_ = stamp;
  stamp_just_changed_ = has_changed;
  trusted_until_ = asked_at - settings_.ingest.allowed_lateness;
  return {};
}

Status UpstreamWatcher::refresh_facts() {
  ASSIGN_OR_RETURN(UpstreamFacts facts, fetch_facts(upstream_, configured_dialect(settings_)));
  if (settings_.ingest.external_labels) facts.external_labels = *settings_.ingest.external_labels;
  std::vector<RelabelRule> rules = rules_feeding(facts.remote_writes, port_);

  if (!facts_ || facts.assumptions != facts_->assumptions) {
    for (const std::string& assumption : facts.assumptions) log_warning("{}", assumption);
  }
  const bool means_otherwise = !facts_ || facts.dialect != facts_->dialect;
  const bool labels_otherwise =
      facts_ && (facts.external_labels != facts_->external_labels || rules != rules_);
  if (means_otherwise) {
    log_info("following Prometheus {} at {}, with a lookback of {}", facts.dialect.version.to_string(),
             upstream_.url(), format_duration(facts.dialect.lookback));
    plan_ = make_plan(settings_, facts.dialect);
  }
  if (labels_otherwise) {
    // Until this was noticed, series were stored under labels that Prometheus does not have.
    log_info("upstream's external labels or write relabelling changed; all state will be fetched again");
    state_is_tainted_ = true;
    ambiguous_.clear();
  }
  if (means_otherwise || labels_otherwise || facts.foreign_feature != facts_->foreign_feature) {
    has_news_ = true;
    next_ambiguity_check_ = kStartOfTime;
  }
  facts_ = std::move(facts);
  rules_ = std::move(rules);
  return {};
}

Status UpstreamWatcher::find_ambiguous_metrics() {
  std::vector<std::string> unsuspected;
  Millis history = 0;
  for (const MetricPlan& metric : plan_.metrics) {
    if (!ambiguous_.contains(metric.name)) unsuspected.push_back(metric.name);
    history = std::max(history, metric.history);
  }
  const Millis since = std::max<Millis>(0, clock_() - history);
  for (const auto& [name, value] : facts_->external_labels) {
    ASSIGN_OR_RETURN(const auto owners, fetch_metrics_with_label(upstream_, unsuspected, name, value, since));
    for (const std::string& metric : owners) {
      ambiguous_[metric] = fmt::format(
          "some of its series have {}=\"{}\" themselves, which cannot be told from the external label", name,
          value);
      has_news_ = true;
    }
  }
  next_ambiguity_check_ = clock_() + kAmbiguityInterval;
  return {};
}

void UpstreamWatcher::publish() {
  std::vector<std::string> metrics;
  metrics.reserve(plan_.metrics.size());
  for (const MetricPlan& metric : plan_.metrics) metrics.push_back(metric.name);

  Regime regime{facts_->dialect, plan_, facts_->external_labels, relabeled_metrics(rules_, metrics)};
  regime.relabeling = describe(rules_);
  regime.unfaithful_metrics.insert(ambiguous_.begin(), ambiguous_.end());
  if (!facts_->foreign_feature.empty()) {
    for (const std::string& metric : metrics) {
      regime.unfaithful_metrics[metric] =
          fmt::format("upstream runs with --enable-feature={}", facts_->foreign_feature);
    }
  }
  engine_.note_upstream({});  // Queries can be forwarded while adopt() loads a snapshot.
  engine_.adopt(std::move(regime), state_is_tainted_ ? Engine::State::kDiscard : Engine::State::kKeep);
  has_news_ = false;
  state_is_tainted_ = false;
}

}  // namespace sketchcar
