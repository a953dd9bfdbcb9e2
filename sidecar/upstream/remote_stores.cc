#include "sidecar/upstream/remote_stores.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

namespace sketchcar {
namespace {

std::optional<double> gauge_in(std::string_view exposition, std::string_view name) {
  const std::string start = fmt::format("\n{} ", name);
  const std::size_t at = exposition.find(start);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = exposition.substr(at + start.size());
  double value = 0;
  if (std::from_chars(rest.data(), rest.data() + rest.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

// Prometheus's readyStorage.StartTime: two shortest blocks past the start of the oldest block or, until there
// is one, past the present.
Result<Millis> fetch_local_start(HttpClient& upstream, const UpstreamFacts& facts) {
  if (!facts.min_block_duration) return kEndOfTime;
  ASSIGN_OR_RETURN(const HttpResponse reply, upstream.send({.method = "GET", .target = "/metrics"}));
  const std::optional<double> blocks = gauge_in(reply.body, "prometheus_tsdb_blocks_loaded");
  const std::optional<double> oldest = gauge_in(reply.body, "prometheus_tsdb_lowest_timestamp");
  const bool is_known = reply.status == 200 && blocks.value_or(0) > 0 && oldest &&
                        std::abs(*oldest) < static_cast<double>(kEndOfTime) / 2;
  return is_known ? static_cast<Millis>(*oldest) + 2 * *facts.min_block_duration : kEndOfTime;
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
