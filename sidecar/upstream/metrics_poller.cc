#include "sidecar/upstream/metrics_poller.h"

#include <utility>

#include "sidecar/support/log.h"

namespace sketchcar {

Millis MetricsPoller::poll() {
  constexpr Millis kInterval = 2 * kSecond;
  constexpr Millis kStartPause = 100;
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!setup) return kStartPause;
  if (!setup->forwarding.why_all.empty()) return kInterval;
  const Millis asked_at = clock_();
  queues_.tick(asked_at);

  const std::uint64_t received_before = engine_.samples_received();
  const Result<HttpResponse> reply = upstream_.send({.method = "GET", .target = "/metrics"});
  if (!reply.ok() || reply->status >= 500) return kInterval;
  const OwnMetrics own = parse_own_metrics(reply->body);
  if (!own.shows_storage && !std::exchange(has_warned_, true)) {
    log_warning(
        "upstream does not show Prometheus's own /metrics, so lost samples, a second writer and deletions "
        "take minutes to notice");
  }
  queues_.observe(own, {received_before, engine_.samples_received(), metrics_.write_counts()[400]}, clock_());
  past_.observe(own, queues_.is_fed() ? engine_.store().queue_started_at() : kEndOfTime,
                {asked_at, clock_()});
  histograms_.observe(own, clock_());
  return kInterval;
}

}  // namespace sketchcar
