#include "sidecar/planning/watcher.h"

#include "promql/model/time_text.h"
#include "sidecar/support/log.h"
#include "sidecar/upstream/facts.h"
#include "sidecar/upstream/relabeling.h"
#include "sidecar/upstream/remote_stores.h"
#include "sidecar/upstream/same_server.h"
#include "sidecar/upstream/stream_labels.h"
#include "sidecar/upstream/suitability.h"

namespace sketchcar {
namespace {

constexpr Millis kPollInterval = kSecond;
constexpr Millis kRetryInterval = 250;
// For an upstream that gets every query anyway, and may log each route that it lacks.
constexpr Millis kForwardingPollInterval = 15 * kSecond;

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
  if (is_outage(status) && !engine_.setup() && planning_.follow_saved_facts().ok())
    log_info("until upstream answers, the past is served by what it last said of itself");
  const std::string error = status.ok() ? "" : status.error().message;
  if (error != last_error_) {
    status.ok() ? log_info("upstream {} answers again", upstream_.url()) : log_warning("{}", error);
    last_error_ = error;
  }
  if (!status.ok()) return kRetryInterval;
  return described_.has_remote_read ? kPollInterval : kForwardingPollInterval;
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
  RETURN_IF_ERROR(refresh_forwarding());
  if (!engine_.setup()) engine_.note_upstream({});  // Queries can be forwarded while saved state loads.
  RETURN_IF_ERROR(planning_.follow(facts_.value()));
  if (const auto setup = engine_.setup(); setup && described_.started_at != compared_start_) {
    // A failure here is not upstream's outage: it may only be short of readers.
    if (const Status compared = check_same_server(engine_, upstream_, *setup); compared.ok())
      compared_start_ = described_.started_at;
  }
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
  delivery_.read(facts);
  // Where everything is forwarded for good, nothing is assumed and no version is followed.
  const bool is_followed = facts.has_remote_read && facts.unknown_version.empty();
  if (is_followed && facts.assumptions != assumptions_) {
    for (const std::string& assumption : facts.assumptions) log_warning("{}", assumption);
    assumptions_ = facts.assumptions;
  }
  if (is_followed && (!facts_ || facts.dialect != facts_->dialect)) {
    log_info("following Prometheus {} at {}, with a lookback of {}", facts.dialect.version.to_string(),
             upstream_.url(), format_duration(facts.dialect.lookback));
  }
  facts_ = {facts.dialect, facts.external_labels, rules_feeding(facts.remote_writes, port_),
            facts_ ? facts_->forwarding : ForwardingRules()};
  described_ = std::move(facts);
  return {};
}

Status UpstreamWatcher::refresh_forwarding() {
  ASSIGN_OR_RETURN(std::vector<RemoteStore> stores, fetch_remote_stores(upstream_, described_));
  ForwardingRules rules = forwarding_rules_for(described_, std::move(stores), settings_, clock_());
  log_changes(facts_->forwarding, rules);
  facts_->forwarding = std::move(rules);
  return {};
}

}  // namespace sketchcar
