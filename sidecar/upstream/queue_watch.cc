#include "sidecar/upstream/queue_watch.h"

#include <utility>

#include "sidecar/http/url.h"
#include "sidecar/log.h"

namespace sketchcar {

// Behind a port mapping or a proxy no entry names this port, and any with the right route may be the one.
std::optional<QueueCounts> QueueWatch::feeding(const OwnMetrics& metrics) const {
  for (const bool needs_port : {true, false}) {
    std::optional<QueueCounts> sum;
    for (const auto& [name, queue] : metrics.queues) {
      const Result<ServerUrl> url = ServerUrl::parse(queue.url);
      if (!url.ok() || !url->path.ends_with("/api/v1/write") || (needs_port && url->port != port_)) continue;
      if (!sum) sum.emplace();
      sum->url += name;
      for (const auto count : {&QueueCounts::attempted, &QueueCounts::pending, &QueueCounts::retried,
                               &QueueCounts::failed, &QueueCounts::too_old}) {
        *sum.*count += queue.*count;
      }
    }
    if (sum) return sum;
  }
  return std::nullopt;
}

void QueueWatch::observe(const OwnMetrics& metrics, const Received& received, Millis now) {
  const std::optional<QueueCounts> previous = std::exchange(last_, feeding(metrics));
  const bool is_same_run = std::exchange(run_, metrics.run) == metrics.run;
  const bool had_surplus = std::exchange(has_surplus_, false);
  if (!last_) return;
  const QueueCounts& queue = *last_;
  // Whatever comes from now on has yet to be attempted, or is pending.
  const double limit = static_cast<double>(received.after) - queue.attempted + queue.pending;
  if (std::exchange(partly_refused_requests_, received.partly_refused_requests) !=
      received.partly_refused_requests)
    partly_refused_at_ = now;
  if (!previous || !is_same_run || previous->url != queue.url || previous->attempted > queue.attempted) {
    most_received_unsent_ = limit;
    if (queue.retried > 0) engine_.store().expect_retries();
    return;
  }

  if (queue.retried > previous->retried) engine_.store().expect_retries();
  // Prometheus counts all of a request as failed for one invalid sample, though the rest were kept.
  constexpr Millis kTimeToBeCounted = 10 * kSecond;
  const bool has_failed = queue.failed > previous->failed && now > partly_refused_at_ + kTimeToBeCounted;
  if (has_failed || queue.too_old > previous->too_old) {
    log_debug("upstream has given up some samples; their times will be fetched");
    engine_.note_lost_write();
  }

  has_surplus_ = static_cast<double>(received.before) - queue.attempted > most_received_unsent_;
  // One reading may have been taken in the middle of a reload.
  if (has_surplus_ && had_surplus) {
    surplus_seen_at_ = now;
    most_received_unsent_ = limit;
    engine_.set_second_writer(true);
  }
  most_received_unsent_ = std::min(most_received_unsent_, limit);
}

void QueueWatch::tick(Millis now) {
  if (now > surplus_seen_at_ + kSecondWriterMemory) engine_.set_second_writer(false);
}

}  // namespace sketchcar
