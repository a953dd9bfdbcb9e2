#include "sidecar/planning/watcher.h"

#include "promql/model/time_text.h"
#include "sidecar/log.h"
#include "sidecar/upstream/facts.h"
#include "sidecar/upstream/relabeling.h"
#include "sidecar/upstream/stream_labels.h"

namespace sketchcar {
namespace {

// After a restart or reload, answers can lack what the stream skipped until the next poll.
constexpr Millis kPollInterval = kSecond;
constexpr Millis kRetryInterval = 250;

std::string why_all_forwarded(const UpstreamFacts& facts, const Settings& settings) {
  if (!facts.foreign_feature.empty()) return "upstream runs with --enable-feature=" + facts.foreign_feature;
  if (!facts.shows_version && !settings.prometheus_version)
    return "upstream names no Prometheus version; set defaults.prometheus_version";
  if (!facts.shows_config && !settings.ingest.external_labels)
    return "upstream does not show its external labels; set ingest.external_labels, to {} if it has none";
  return {};
}

}  // namespace

UpstreamWatcher::UpstreamWatcher(const Settings& settings, int port, HttpClient& upstream, Engine& engine,
                                 Planning& planning, const Metrics& metrics, Clock clock)
    : settings_(settings),
      port_(port),
      upstream_(upstream),
      engine_(engine),
      planning_(planning),
      metrics_(metrics),
      clock_(std::move(clock)),
      feed_check_(settings, port),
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
  engine_.senders().follow(own_stream_);
  if (!engine_.regime()) engine_.note_upstream({});  // Queries can be forwarded while a snapshot loads.
  RETURN_IF_ERROR(planning_.follow(facts_.value()));
  feed_check_.observe(engine_.store().status().stream_time, metrics_.write_counts(), clock_());

  run_stamp_ = stamp;
  stamp_just_changed_ = has_changed;
  trusted_until_ = asked_at - settings_.ingest.allowed_lateness;
  return {};
}

Status UpstreamWatcher::refresh_facts() {
  ASSIGN_OR_RETURN(UpstreamFacts facts, fetch_facts(upstream_, configured_dialect(settings_)));
  own_stream_ = own_stream_of(facts, settings_.ingest, port_);
  if (settings_.ingest.external_labels) facts.external_labels = *settings_.ingest.external_labels;

  feed_check_.read(facts, clock_());
  if (facts.assumptions != assumptions_) {
    for (const std::string& assumption : facts.assumptions) log_warning("{}", assumption);
    assumptions_ = facts.assumptions;
  }
  if (!facts_ || facts.dialect != facts_->dialect) {
    log_info("following Prometheus {} at {}, with a lookback of {}", facts.dialect.version.to_string(),
             upstream_.url(), format_duration(facts.dialect.lookback));
  }
  facts_ = {facts.dialect, facts.external_labels, rules_feeding(facts.remote_writes, port_),
            why_all_forwarded(facts, settings_)};
  return {};
}

}  // namespace sketchcar
