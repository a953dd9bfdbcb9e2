#include "sidecar/cli/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <tuple>

#include "config/load.h"
#include "config/text_file.h"
#include "sidecar/cli/reloader.h"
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

// Not through the log, which would put it on one line.
void print_remote_write_block(const Settings& settings, int port) {
  if (settings.log_level != "info" && settings.log_level != "debug") return;
  const std::string text = "# For prometheus.yml:\n" + remote_write_block(settings, port) + "\n";
  std::fputs(text.c_str(), stderr);
}

Status run(Reloader& reloader, const Settings& settings, const sigset_t& signals) {
  ASSIGN_OR_RETURN(std::unique_ptr<Sidecar> server, Sidecar::start(settings, system_now));
  log_info("Sketchcar {} is listening on {}:{}", kVersion, settings.listen.host, server->port());
  if (!settings.hub) print_remote_write_block(settings, server->port());
  reloader.report(settings, *server);
  int signal = 0;
  while (signal != SIGTERM && signal != SIGINT) {
    const timespec interval{.tv_sec = Reloader::kInterval / kSecond};
    signal = sigtimedwait(&signals, nullptr, &interval);
    if (signal == SIGHUP) reloader.reload(*server);
    if (signal < 0) reloader.look_for_changes(*server);
  }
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
  ASSIGN_OR_RETURN(const std::string text, settings_text(flags));
  return settings_from(text, flags);
}

Result<std::string> settings_text(const ServeFlags& flags) {
  return flags.config ? read_file(*flags.config) : std::string();
}

Result<Settings> settings_from(std::string_view text, const ServeFlags& flags) {
  ASSIGN_OR_RETURN(Settings settings, parse_settings(text, flags.config.value_or("")));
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
  Reloader reloader(flags);
  ASSIGN_OR_RETURN(const Settings settings, reloader.load());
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
  return run(reloader, settings, signals);
}

}  // namespace sketchcar
