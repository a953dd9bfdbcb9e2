#include "sidecar/upstream/remote_stores.h"

#include <algorithm>

#include "sidecar/upstream/own_metrics.h"

namespace sketchcar {
namespace {

// Prometheus's readyStorage.StartTime: two shortest blocks past the start of the oldest block or, until there
// is one, past the present.
Result<Millis> fetch_local_start(HttpClient& upstream, const UpstreamFacts& facts) {
  if (!facts.min_block_duration) return kEndOfTime;
  ASSIGN_OR_RETURN(const HttpResponse reply, upstream.send({.method = "GET", .target = "/metrics"}));
  const OwnMetrics own = parse_own_metrics(reply.body);
  const bool is_known = reply.status == 200 && own.shows_storage && own.past.blocks > 0 &&
                        own.past.oldest_time < kEndOfTime / 2;
  return is_known ? own.past.oldest_time + 2 * *facts.min_block_duration : kEndOfTime;
}

}  // namespace

Result<std::vector<RemoteStore>> fetch_remote_stores(HttpClient& upstream, const UpstreamFacts& facts) {
  Millis local_start = kEndOfTime;
  if (!std::ranges::all_of(facts.remote_reads, &RemoteReadEntry::reads_recent)) {
    ASSIGN_OR_RETURN(local_start, fetch_local_start(upstream, facts));
  }
  std::vector<RemoteStore> stores;
  for (const RemoteReadEntry& entry : facts.remote_reads) {
    stores.push_back({entry.required_matchers, entry.reads_recent ? kEndOfTime : local_start});
    // Backfill names the metric too, so that alone does not keep the store out of what is fetched.
    stores.back().required_matchers.erase("__name__");
  }
  return stores;
}

}  // namespace sketchcar
