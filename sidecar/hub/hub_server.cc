#include "sidecar/hub/hub_server.h"

#include "sidecar/api/cors.h"
#include "sidecar/http/server.h"
#include "sidecar/hub/hub_api.h"
#include "sidecar/security/request_filter.h"
#include "sidecar/support/heap_trimmer.h"
#include "sidecar/support/ticker.h"

namespace sketchcar {

// Each member uses only those above it, so they are destroyed in a safe order.
struct HubServer::Parts {
  Parts(Settings given, std::unique_ptr<HttpServer> bound, DataFolder locked, const Clock& clock)
      : settings(std::move(given)),
        folder(std::move(locked)),
        engine(settings, folder, clock),
        feed(settings.hub->url.empty() ? nullptr : std::make_unique<BrokerFeed>(*settings.hub, engine)),
        api(settings, engine, feed.get(), clock),
        filter(
            settings, [this](HttpRequest request) { return api.handle(std::move(request)); }, nullptr),
        maintenance([this] { return engine.maintain(); }),
        server(std::move(bound)),
        weighing([this] { return weigh_state(); }) {
    server->surround_with(std::bind_front(&Cors::serve, &cors));
    if (feed) feeding.emplace([this] { return feed->step(); });
  }

  Millis weigh_state() {
    std::size_t bytes = 0;
    for (const EdgeStatus& edge : engine.hub().edge_statuses()) bytes += edge.memory_bytes;
    server->memory().note_state_bytes(bytes);
    heap.note_room(server->memory().budget()->bytes());
    if (heap.is_due()) heap.trim(0);
    return RequestMemory::kWeighingInterval;
  }

  const Settings settings;
  const DataFolder folder;
  HubEngine engine;
  std::unique_ptr<BrokerFeed> feed;
  HubApi api;
  Cors cors{nullptr};
  RequestFilter filter;
  Ticker maintenance;
  std::optional<Ticker> feeding;
  std::unique_ptr<HttpServer> server;
  HeapTrimmer heap;
  Ticker weighing;
};

Result<std::unique_ptr<HubServer>> HubServer::start(Settings settings, const Clock& clock) {
  ASSIGN_OR_RETURN(auto server, HttpServer::bind(settings));
  ASSIGN_OR_RETURN(DataFolder folder, DataFolder::open(settings.storage.path));
  auto parts = std::make_unique<Parts>(std::move(settings), std::move(server), std::move(folder), clock);
  parts->filter.open(*parts->server);
  return std::unique_ptr<HubServer>(new HubServer(std::move(parts)));
}

HubServer::HubServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
HubServer::~HubServer() {
  parts_->server->drain();
  parts_->api.abort();
}

void HubServer::configure(const Settings& settings) { parts_->engine.configure(settings); }
int HubServer::port() const { return parts_->server->port(); }

}  // namespace sketchcar
