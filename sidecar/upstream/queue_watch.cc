#include "sidecar/upstream/queue_watch.h"

#include <utility>

#include "sidecar/http/url.h"
#include "sidecar/support/log.h"

namespace sketchcar {

// Behind a port mapping or a proxy no entry names this port, and any with the right route may be the one.
std::map<std::string, QueueWatch::Route> QueueWatch::routes_leading_here(const OwnMetrics& metrics) const {
  std::map<std::string, Route> routes;
  for (const bool needs_port : {true, false}) {
    for (const auto& [name, queue] : metrics.queues) {
      const Result<ServerUrl> url = ServerUrl::parse(queue.url);
      if (!url.ok() || !url->path.ends_with("/api/v1/write") || (needs_port && url->port != port_)) continue;
      for (const auto count : {&QueueCounts::attempted, &QueueCounts::pending, &QueueCounts::retried,
                               &QueueCounts::failed, &QueueCounts::too_old}) {
        routes[queue.url].counts.*count += queue.*count;
      }
    }
    if (!routes.empty()) break;
  }
  return routes;
}

void QueueWatch::observe(const OwnMetrics& metrics, const Received& received, Millis now) {
  std::map<std::string, Route> previous = std::exchange(routes_, routes_leading_here(metrics));
  if (std::exchange(run_, metrics.run) != metrics.run) previous.clear();
  if (std::exchange(partly_refused_requests_, received.partly_refused_requests) !=
      received.partly_refused_requests)
    partly_refused_at_ = now;
  // Whatever comes from now on has yet to be attempted, or is pending.
  const auto limit_of = [&](const QueueCounts& counts) {
    return static_cast<double>(received.after) - counts.attempted + counts.pending;
  };

  bool is_unexplained = !routes_.empty();
  for (auto& [url, route] : routes_) {
    route.most_received_unsent = limit_of(route.counts);
    const auto found = previous.find(url);
    if (found == previous.end() || found->second.counts.attempted > route.counts.attempted) {
      if (route.counts.retried > 0) engine_.store().expect_retries();
      is_unexplained = false;
      continue;
    }
    const Route& before = found->second;
    heed_failures(before.counts, route.counts, now);
    route.most_received_unsent = std::min(route.most_received_unsent, before.most_received_unsent);
    route.has_surplus =
        static_cast<double>(received.before) - route.counts.attempted > before.most_received_unsent;
    // One reading may have been taken in the middle of a reload.
    is_unexplained = is_unexplained && route.has_surplus && before.has_surplus;
  }
  if (!is_unexplained) return;
  surplus_seen_at_ = now;
  for (auto& [url, route] : routes_) route.most_received_unsent = limit_of(route.counts);
  engine_.set_second_writer(true);
}

void QueueWatch::heed_failures(const QueueCounts& before, const QueueCounts& counts, Millis now) {
  if (counts.retried > before.retried) engine_.store().expect_retries();
  // Prometheus counts all of a request as failed for one invalid sample, though the rest were kept.
  constexpr Millis kTimeToBeCounted = 10 * kSecond;
  const bool has_failed = counts.failed > before.failed && now > partly_refused_at_ + kTimeToBeCounted;
  if (!has_failed && counts.too_old <= before.too_old) return;
  log_debug("upstream has given up some samples; their times will be fetched");
  engine_.note_lost_write();
}

void QueueWatch::tick(Millis now) {
  if (now > surplus_seen_at_ + kSecondWriterMemory) engine_.set_second_writer(false);
}

}  // namespace sketchcar
