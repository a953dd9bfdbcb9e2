#include "sidecar/cli/serve.h"

#include <sys/resource.h>

#include <csignal>

#include "config/load.h"
#include "sidecar/log.h"
#include "sidecar/sidecar.h"
#include "sidecar/version.h"

namespace sketchcar {
namespace {

template <typename T>
Result<T> as_flag(std::string_view flag, Result<T> value) {
  if (value.ok()) return value;
  return make_error(value.error().code, "{}: {}", flag, value.error().message);
}

sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// The usual soft limit of 1,024 descriptors is fewer than the connections that may be open.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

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
  if (!settings.upstream && settings.queries.empty()) {
    log_warning("there is nothing to answer from: give --upstream URL, or --config FILE with queries");
  }
  raise_descriptor_limit();
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then met like a full disk.
  const sigset_t signals = block_stop_signals();

  ASSIGN_OR_RETURN(std::unique_ptr<Sidecar> sidecar, Sidecar::start(settings, system_now));
  log_info("Sketchcar {} is listening on {}:{}", kVersion, settings.listen.host, sidecar->port());
  int signal = 0;
  sigwait(&signals, &signal);
  log_info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // A second signal ends the process at once.
  sidecar.reset();
  log_info("stopped");
  return {};
}

}  // namespace sketchcar
