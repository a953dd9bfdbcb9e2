#include "sidecar/cli/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <tuple>

#include "config/load.h"
#include "config/workload/inventory.h"
#include "sidecar/process/sidecar.h"
#include "sidecar/security/review.h"
#include "sidecar/support/heap_trimmer.h"
#include "sidecar/support/log.h"
#include "sidecar/support/version.h"
#include "sidecar/upstream/feed_check.h"

namespace sketchcar {
namespace {

template <typename T>
Result<T> as_flag(std::string_view flag, Result<T> value) {
  if (value.ok()) return value;
  return make_error(value.error().code, "{}: {}", flag, value.error().message);
}

sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

/// The keys whose change a running server cannot take up.
std::string changes_needing_restart(const Settings& started, const Settings& fresh) {
  const auto fields = [](const IngestSettings& ingest) {
    const auto& [lateness, tail, silence, labels, replicas] = ingest;
    return std::tie(lateness, tail, silence, labels, replicas);
  };
  const auto but_edges = [](std::optional<HubSettings> hub) {
    if (hub) hub->edges.clear();
    return hub;
  };
  const std::pair<std::string_view, bool> sections[] = {
      {"listen", started.listen != fresh.listen},
      {"upstream", started.upstream != fresh.upstream},
      {"storage", started.storage != fresh.storage},
      {"ingest", fields(started.ingest) != fields(fresh.ingest)},
      {"backfill", started.backfill != fresh.backfill},
      {"profiling", started.profiling != fresh.profiling},
      {"transmit", started.transmit != fresh.transmit},
      {"hub", but_edges(started.hub) != but_edges(fresh.hub)},
      {"learn", started.learn != fresh.learn},
      {"trust", started.trust != fresh.trust},
      {"limits", started.limits != fresh.limits},
      {"security", started.security != fresh.security},
      {"defaults.prometheus_version", started.prometheus_version != fresh.prometheus_version}};
  std::string changed;
  for (const auto& [name, differs] : sections) {
    if (differs) changed.append(changed.empty() ? "" : ", ").append(name);
  }
  return changed;
}

// Not through the log, which would put it on one line.
void print_remote_write_block(const Settings& settings, int port) {
  if (settings.log_level != "info" && settings.log_level != "debug") return;
  const std::string text = "# For prometheus.yml:\n" + remote_write_block(settings, port) + "\n";
  std::fputs(text.c_str(), stderr);
}

void log_inventory(const Settings& settings) {
  if (!settings.inventory) return;
  log_info("read {} panels and rules", settings.inventory->items.size());
  for (const std::string& note : settings.inventory->notes) log_warning("{}", note);
  for (const std::string& fault : settings.inventory->faults) log_warning("a file is skipped: {}", fault);
  for (const InventoryItem& item : settings.inventory->items) {
    for (const std::string& reason : item.unplanned)
      log_warning("{}: {} is not planned: {}", item.origin, item.title, reason);
  }
}

void reload(const ServeFlags& flags, const Settings& started, Sidecar& server) {
  if (!flags.config) {
    log_warning("SIGHUP has nothing to reload: there is no --config");
    return;
  }
  const Result<Settings> fresh = settings_for(flags);
  if (!fresh.ok()) {
    log_error("not reloaded, and the running plan stays: {}", fresh.error().message);
    return;
  }
  set_log_level(fresh->log_level);
  log_inventory(*fresh);
  server.configure(*fresh);
  if (const std::string changed = changes_needing_restart(started, *fresh); !changed.empty()) {
    log_warning("these settings have changed, and need a restart: {}", changed);
  }
  log_info("reloaded {}, with {} queries", *flags.config, fresh->queries.size());
}

Status run(const ServeFlags& flags, const Settings& settings, const sigset_t& signals) {
  ASSIGN_OR_RETURN(std::unique_ptr<Sidecar> server, Sidecar::start(settings, system_now));
  log_info("Sketchcar {} is listening on {}:{}", kVersion, settings.listen.host, server->port());
  if (!settings.hub) print_remote_write_block(settings, server->port());
  log_inventory(settings);
  int signal = 0;
  while (sigwait(&signals, &signal) == 0 && signal == SIGHUP) reload(flags, settings, *server);
  log_info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
  std::signal(SIGHUP, SIG_IGN);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // A second signal ends the process at once.
  server.reset();
  log_info("stopped");
  return {};
}

}  // namespace

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Result<Settings> settings_for(const ServeFlags& flags) {
  Settings settings;
  if (flags.config) {
    ASSIGN_OR_RETURN(settings, load_settings(*flags.config));
  }
  if (flags.listen) {
    ASSIGN_OR_RETURN(settings.listen, as_flag("--listen", parse_listen_address(*flags.listen)));
  }
  if (flags.upstream) {
    if (!settings.upstream) settings.upstream = UpstreamSettings{};
    ASSIGN_OR_RETURN(settings.upstream->url, as_flag("--upstream", parse_upstream_url(*flags.upstream)));
  }
  return settings;
}

Status serve(const ServeFlags& flags) {
  ASSIGN_OR_RETURN(const Settings settings, settings_for(flags));
  set_log_level(settings.log_level);
  RETURN_IF_ERROR(review_settings(settings));
  for (const std::string& warning : security_warnings(settings)) log_warning("{}", warning);
  if (!settings.upstream && !settings.hub && !settings.transmit && settings.queries.empty()) {
    log_warning("there is nothing to answer from: give --upstream URL, or --config FILE with queries");
  }
  raise_descriptor_limit();
  HeapTrimmer::limit_heaps();
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then met like a full disk.
  const sigset_t signals = block_signals();
  return run(flags, settings, signals);
}

}  // namespace sketchcar
