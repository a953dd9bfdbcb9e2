#include "sidecar/process/sidecar.h"

#include <chrono>
#include <future>
#include <random>
#include <utility>

#include "config/changes.h"
#include "precompute/blocks/block_file.h"
#include "promql/model/seconds.h"
#include "sidecar/api/api.h"
#include "sidecar/api/cors.h"
#include "sidecar/edge/edge.h"
#include "sidecar/http/pooled_client.h"
#include "sidecar/http/server.h"
#include "sidecar/hub/hub.h"
#include "sidecar/learning/export.h"
#include "sidecar/learning/learning.h"
#include "sidecar/planning/sources.h"
#include "sidecar/planning/watcher.h"
#include "sidecar/security/access.h"
#include "sidecar/security/request_filter.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/support/heap_trimmer.h"
#include "sidecar/support/ticker.h"
#include "sidecar/upstream/count_check.h"
#include "sidecar/upstream/metrics_poller.h"
#include "sidecar/upstream/query_queue.h"

// The linker marks the ends of the program's code; see end(3).
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char __executable_start, etext;

namespace sketchcar {
namespace {

/// Each pass reads the windows of its tables afresh, so fewer and longer ones make catching up cheaper.
constexpr Millis kMaintenanceTick = 400;
constexpr Millis kWatchTimeout = 15 * kSecond;
constexpr std::chrono::seconds kFirstPollWait(2);

std::unique_ptr<PooledClient> client_for(const std::optional<ServerUrl>& url, const Settings& settings,
                                         Millis timeout) {
  if (!url || !settings.upstream) return nullptr;
  return std::make_unique<PooledClient>(*url, timeout, settings.upstream->security, settings.security.tenant);
}

/// A hub plans its queries for its edges, and has no samples to plan them for.
Settings without_hubs_queries(Settings settings) {
  if (settings.hub) settings.queries.clear();
  return settings;
}

std::unique_ptr<QueryQueue> queue_for(HttpClient* client, const Settings& settings) {
  const std::optional<UpstreamSettings>& upstream = settings.upstream;
  if (!upstream) return nullptr;
  return std::make_unique<QueryQueue>(*client, upstream->max_concurrent_queries, upstream->timeout,
                                      settings.limits.max_concurrent_queries);
}

}  // namespace

// Each member uses only those above it, so they are destroyed in a safe order.
struct Sidecar::Parts {
  Parts(Settings given, const std::optional<ServerUrl>& url, std::unique_ptr<HttpServer> bound,
        DataFolder locked, const Clock& clock)
      : settings(std::move(given)),
        folder(std::move(locked)),
        client(client_for(url, settings, settings.upstream.value_or(UpstreamSettings{}).timeout)),
        watch_client(client_for(url, settings, kWatchTimeout)),
        profile_client(client_for(url, settings, profiling_patience(settings.profiling))),
        queue(queue_for(client.get(), settings)),
        engine(settings, client.get(), metrics, clock, &folder),
        own_workload(without_hubs_queries(settings)),
        planning(own_workload, engine, {watch_client.get(), profile_client.get()}, &folder, clock),
        learning(settings, engine, planning, folder, clock),
        proxy(queue.get(), std::to_string(std::random_device()())),
        api(settings, engine, planning, proxy, metrics, clock),
        filter(settings, std::bind_front(&Api::handle, &api),
               url ? HttpServer::Handler(std::bind_front(&Api::forward, &api)) : nullptr),
        maintenance([this] { return maintain(); }),
        compacting([this] { return engine.store().compact() ? 0 : kMaintenanceTick; }),
        preloading([this] { return preload(); }),
        logging_exclusions([this] {
          engine.log_exclusions();
          return kSecond;
        }),
        planner([this] { return planning.step(); }),
        hub(settings.hub ? std::make_unique<Hub>(settings, folder, clock) : nullptr),
        cors(queue.get()),
        server(std::move(bound)),
        weighing([this] {
          server->memory().note_state_bytes(engine.store().status().total_bytes() +
                                            (hub ? hub->memory_bytes() : 0));
          heap.note_room(server->memory().budget()->bytes());
          return RequestMemory::kWeighingInterval;
        }) {
    server->surround_with([this](const HttpServer::Handler& handler, HttpRequest request) {
      request.caller = caller_of(request);
      return cors.serve(handler, std::move(request));
    });
  }

  Millis maintain() {
    if (engine.store().maintain()) return 0;
    if (heap.is_due()) heap.trim(engine.store().status().series);
    return kMaintenanceTick;
  }

  /// Where memory is so short that the pages must be read again each time, that takes a hundredth of the
  /// time.
  Millis preload() {
    const auto began = std::chrono::steady_clock::now();
    engine.store().preload();
    touch_pages({&__executable_start, &etext});
    return std::max(20 * kSecond, static_cast<Millis>(100 * kSecond * seconds_since(began)));
  }

  void start_learning() {
    api.add_private_route(
        {"GET", "/sketchcar/v1/learned", [this](const HttpRequest&) { return export_learned(planning); }});
    if (!learning.is_on()) return;
    api.listen([this](const QueryEvent& query) { learning.observe(query); });
    reviewing.emplace([this] { return learning.step(); });
  }

  void watch_upstream(const Clock& clock) {
    const std::future<void> polled = first_poll.get_future();
    watcher.emplace(settings, server->port(), *watch_client, engine, planning, metrics, clock);
    watching.emplace([this, is_first = true]() mutable {
      const Millis pause = watcher->poll();
      if (std::exchange(is_first, false)) first_poll.set_value();
      return pause;
    });
    metrics_poller.emplace(*watch_client, engine, metrics, server->port(), clock);
    polling_metrics.emplace([this] { return metrics_poller->poll(); });
    count_check.emplace(settings, *client, engine, metrics);
    checking_counts.emplace([this] { return count_check->poll(); });
    checking_senders.emplace([this]() -> Millis {
      if (!engine.setup()) return 50;
      engine.senders().step();
      return 0;
    });
    auditing.emplace([this] { return api.auditor().step(); });
    polled.wait_for(kFirstPollWait);
  }

  void follow_access_rules(const Clock& clock) {
    if (settings.security.read || settings.security.allows_unauthenticated_reads) return;
    access.emplace(engine, *watch_client, &folder, clock);
    api.guard(std::bind_front(&Access::check, &*access));
  }

  Status transmit(const Clock& clock) {
    ASSIGN_OR_RETURN(auto link, HubLink::create(*settings.transmit));
    edge.emplace(settings, std::move(link), engine, api, server->memory().budget(), clock);
    api.report_on(*edge);
    return {};
  }

  void serve_hub() {
    api.report_on(*hub);
    api.answer_from(*hub);
    for (HttpRoute& route : hub->routes()) api.add_route(std::move(route));
  }

  void note_refused_write(int status) {
    metrics.count_write(status);
    if (status == 413) engine.note_lost_write();
    if (status >= 500) engine.store().expect_retries();
  }

  const Settings settings;
  const DataFolder folder;
  Metrics metrics;
  std::unique_ptr<PooledClient> client;        // Null with no upstream, like the next three.
  std::unique_ptr<PooledClient> watch_client;  // Gives up sooner than a query may.
  std::unique_ptr<PooledClient> profile_client;
  std::unique_ptr<QueryQueue> queue;  // Before `client`, for what users ask.
  Engine engine;
  const Settings own_workload;
  Planning planning;
  Learning learning;
  Proxy proxy;
  Api api;
  RequestFilter filter;
  HeapTrimmer heap;
  Ticker maintenance;
  Ticker compacting;
  Ticker preloading;
  Ticker logging_exclusions;
  Ticker planner;
  std::promise<void> first_poll;
  std::optional<UpstreamWatcher> watcher;
  std::optional<Ticker> watching;
  std::optional<Access> access;
  std::optional<MetricsPoller> metrics_poller;
  std::optional<Ticker> polling_metrics;
  std::optional<CountCheck> count_check;
  std::optional<Ticker> checking_counts;
  std::optional<Ticker> checking_senders;
  std::optional<Ticker> auditing;
  std::optional<Edge> edge;
  const std::unique_ptr<Hub> hub;
  std::optional<Ticker> reviewing;
  Cors cors;
  std::unique_ptr<HttpServer> server;
  Ticker weighing;
};

Result<std::unique_ptr<Sidecar>> Sidecar::start(Settings settings, const Clock& clock) {
  std::optional<ServerUrl> url;
  if (settings.upstream) {
    ASSIGN_OR_RETURN(url, ServerUrl::parse(settings.upstream->url));
  }
  ASSIGN_OR_RETURN(auto server, HttpServer::bind(settings));
  ASSIGN_OR_RETURN(DataFolder folder, DataFolder::open(settings.storage.path));
  RETURN_IF_ERROR(review_skipped_files(settings, folder));
  auto parts = std::make_unique<Parts>(std::move(settings), url, std::move(server), std::move(folder), clock);
  parts->start_learning();
  if (url) parts->watch_upstream(clock);
  if (url) parts->follow_access_rules(clock);
  if (parts->hub) parts->serve_hub();
  if (parts->settings.transmit) RETURN_IF_ERROR(parts->transmit(clock));
  parts->filter.open(*parts->server, std::bind_front(&Parts::note_refused_write, parts.get()),
                     std::bind_front(&Api::count_failed_query, &parts->api));
  return std::unique_ptr<Sidecar>(new Sidecar(std::move(parts)));
}

Sidecar::Sidecar(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

// The parts wait for their threads, so whatever those are waiting for is ended first.
Sidecar::~Sidecar() {
  if (parts_->hub) parts_->hub->let_edges_go();
  parts_->server->drain();
  parts_->api.abort();
  parts_->engine.abort();
  parts_->planning.abort();
  if (parts_->client) parts_->client->abort();
  if (parts_->watch_client) parts_->watch_client->abort();
  if (parts_->profile_client) parts_->profile_client->abort();
}

Status Sidecar::configure(const Settings& fresh) {
  RETURN_IF_ERROR(parts_->server->renew_certificate());
  take_live_settings(parts_->settings, fresh);
  if (parts_->hub) parts_->hub->configure(fresh);
  if (!parts_->hub) parts_->planning.configure(fresh.defaults, fresh.queries);
  parts_->api.named_queries().configure(fresh.queries);
  return {};
}

const Settings& Sidecar::settings() const { return parts_->settings; }
Metrics& Sidecar::metrics() { return parts_->metrics; }
int Sidecar::port() const { return parts_->server->port(); }

}  // namespace sketchcar
