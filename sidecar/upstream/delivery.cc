#include "sidecar/upstream/delivery.h"

#include <algorithm>

#include "sidecar/upstream/relabeling.h"

namespace sketchcar {
namespace {

Delays delays_of(const UpstreamFacts& facts, int port) {
  constexpr Millis kLongestBackOff = 5 * kSecond;
  const auto is_ours = [port](const RemoteWriteEntry& entry) { return names_port(entry, port); };
  const bool is_named = std::ranges::any_of(facts.remote_writes, is_ours);
  Delays delays;
  delays.commit = std::max(delays.commit, facts.longest_scrape_timeout);
  // Without an entry, some other sender is taken to keep to the defaults.
  delays.delivery =
      facts.remote_writes.empty() ? std::max(delays.delivery, delays.commit + 2 * kLongestBackOff) : 0;
  for (const RemoteWriteEntry& entry : facts.remote_writes) {
    if (is_named && !is_ours(entry)) continue;
    const Millis slowest = std::max(facts.longest_scrape_timeout, entry.remote_timeout);
    delays.delivery = std::max(delays.delivery, slowest + entry.batch_send_deadline + kLongestBackOff);
  }
  return delays;
}

}  // namespace

void Delivery::read(const UpstreamFacts& facts) {
  Delays delays = delays_of(facts, port_);
  // Whoever has raised the allowed lateness knows of delays that the configuration does not show.
  if (allowed_lateness_ > IngestSettings{}.allowed_lateness)
    delays.delivery = std::max(delays.delivery, allowed_lateness_);
  delays.unseen_backdating = std::min(5 * allowed_lateness_, Completeness::kLongestBackdating);
  store_.set_delays(delays);
  // A reload keeps the queues unless their settings or the external labels have changed.
  const bool keeps_queues = last_ && last_->started_at == facts.started_at &&
                            last_->remote_writes == facts.remote_writes &&
                            last_->external_labels == facts.external_labels;
  // The time is in whole seconds.
  if (!keeps_queues && !facts.remote_writes.empty() && facts.configured_at)
    store_.note_queue_start(*facts.configured_at + kSecond);
  last_ = facts;
}

}  // namespace sketchcar
