#include "config/changes.h"

namespace sketchcar {
namespace {

void take_secret(const std::optional<Credentials>& running, const std::optional<Credentials>& fresh) {
  if (running && fresh && running->user == fresh->user) running->secret.change_to(fresh->secret);
}

}  // namespace

void take_live_settings(const Settings& running, const Settings& fresh) {
  const auto take = [](const auto& to, const auto& from, auto... fields) {
    ((to.*fields).change_to(from.*fields), ...);
  };
  using Storage = StorageSettings;
  take(running.storage, fresh.storage, &Storage::retention, &Storage::sample_retention,
       &Storage::memory_limit_bytes, &Storage::disk_limit_bytes);
  using Limits = LimitSettings;
  take(running.limits, fresh.limits, &Limits::max_body_bytes, &Limits::max_decoded_bytes,
       &Limits::max_concurrent_writes, &Limits::max_points, &Limits::query_timeout,
       &Limits::max_labels_per_series, &Limits::max_label_bytes, &Limits::max_series,
       &Limits::max_query_bytes, &Limits::max_query_depth, &Limits::max_regex_bytes,
       &Limits::max_concurrent_queries, &Limits::max_connections);
  for (const auto kind : {&SecuritySettings::read, &SecuritySettings::write, &SecuritySettings::frames})
    take_secret(running.security.*kind, fresh.security.*kind);
  if (running.upstream && fresh.upstream && running.upstream->url == fresh.upstream->url)
    take_secret(running.upstream->security.credentials, fresh.upstream->security.credentials);
  const auto take_link = [](const auto& to, const auto& from) {
    if (to && from && to->link.url == from->link.url)
      take_secret(to->link.security.credentials, from->link.security.credentials);
  };
  take_link(running.transmit, fresh.transmit);
  take_link(running.hub, fresh.hub);
}

std::string changes_needing_restart(const Settings& running, const Settings& fresh) {
  const auto fields = [](const IngestSettings& ingest) {
    const auto& [lateness, tail, silence, labels, replicas] = ingest;
    return std::tie(lateness, tail, silence, labels, replicas);
  };
  const auto but_edges = [](std::optional<HubSettings> hub) {
    if (hub) hub->edges.clear();
    return hub;
  };
  const std::pair<std::string_view, bool> sections[] = {
      {"listen", running.listen != fresh.listen},
      {"upstream", running.upstream != fresh.upstream},
      {"storage", running.storage != fresh.storage},
      {"ingest", fields(running.ingest) != fields(fresh.ingest)},
      {"backfill", running.backfill != fresh.backfill},
      {"profiling", running.profiling != fresh.profiling},
      {"transmit", running.transmit != fresh.transmit},
      {"hub", but_edges(running.hub) != but_edges(fresh.hub)},
      {"learn", running.learn != fresh.learn},
      {"trust", running.trust != fresh.trust},
      {"security", running.security != fresh.security},
      {"defaults.prometheus_version", running.prometheus_version != fresh.prometheus_version}};
  std::string changed;
  for (const auto& [name, differs] : sections) {
    if (differs) changed.append(changed.empty() ? "" : ", ").append(name);
  }
  return changed;
}

}  // namespace sketchcar
