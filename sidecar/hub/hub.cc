#include "sidecar/hub/hub.h"

#include <thread>

#include "sidecar/api/errors.h"
#include "sidecar/api/query_limits.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/engine/engine.h"
#include "sidecar/global/protocol.h"
#include "sidecar/hub/boundary.h"
#include "sidecar/hub/hub_queries.h"
#include "sidecar/hub/reports.h"
#include "sidecar/hub/transport.h"
#include "sidecar/hub/wishes.h"
#include "sidecar/planning/formats.h"
#include "sidecar/support/json.h"
#include "sidecar/support/ticker.h"

namespace sketchcar {
namespace {

constexpr Millis kPlanningTick = 50;

}  // namespace

// Each member uses only those above it, so they are destroyed in a safe order.
struct Hub::Parts {
  Parts(const Settings& given, const DataFolder& folder, const Clock& given_clock)
      : settings(given),
        hub(*given.hub),
        clock(given_clock),
        dialect(configured_dialect(given)),
        fleet(hub, clock),
        planning(given, dialect, fleet, clock),
        archive(given, folder, dialect.version, fleet, planning, clock),
        reception(fleet, archive),
        // A hub can read an edge's frames only from the start of an epoch.
        transport(hub.link.is_nats()
                      ? make_nats_transport(hub.link, given.storage.planned_history() + 2 * kLongestEpoch,
                                            reception)
                      : make_direct_transport(reception)),
        queries(hub, fleet, planning, *transport),
        wishes(hub, dialect.version, planning, *transport, clock),
        archiving([this] { return archive.maintain(); }),
        wishing([this] {
          planning.review();
          wishes.step(transport->knows_holdings());
          return kPlanningTick;
        }) {}

  Result<HttpResponse> explain(const HttpRequest& request) const {
    ASSIGN_OR_RETURN(const Form form, read_form(request));
    ASSIGN_OR_RETURN(const PlanFormat format,
                     plan_format(form.get("format").empty() ? "text" : form.get("format")));
    const std::shared_ptr<const HubPlanning::Current> current = planning.current();
    std::optional<HubPlan> single;
    if (const std::string_view text = form.get("query"); !text.empty()) {
      ASSIGN_OR_RETURN(const ExprPtr expr, parse_within(settings.limits, text, dialect.version));
      const Settings alone{.storage = settings.storage,
                           .hub = HubSettings(),
                           .queries = {{std::string(text), planning.options_for(*expr)}}};
      single = plan_hub(alone, dialect, current->sites->known, {},
                        [this](const Expr& one) { return planning.trusts_joins(one); });
    }
    // The text quotes the request, so a browser must never take it for a page.
    return HttpResponse{
        200,
        {{"Content-Type", std::string(format.content_type)}, {"X-Content-Type-Options", "nosniff"}},
        render_hub_plan(single ? *single : current->plan, hub, format.name)};
  }

  const Settings& settings;
  const HubSettings& hub;
  const Clock clock;
  const Dialect dialect;
  Fleet fleet;
  HubPlanning planning;
  Archive archive;
  Reception reception;
  const std::unique_ptr<Transport> transport;
  const HubQueries queries;
  Wishes wishes;
  Ticker archiving;
  Ticker wishing;
};

Hub::Hub(const Settings& settings, const DataFolder& folder, const Clock& clock)
    : parts_(std::make_unique<Parts>(settings, folder, clock)) {}

Hub::~Hub() = default;

void Hub::configure(const Settings& settings) {
  if (settings.hub) parts_->fleet.list(settings.hub->edges);
  parts_->planning.configure(settings);
}

std::vector<HttpRoute> Hub::routes() {
  using In = const HttpRequest&;
  return {{"POST", kFramesPath, [this](In in) { return parts_->transport->take(in); }},
          {"POST", "/api/v1/write",
           [](In) {
             return text_response(400, "this is a hub, which takes no remote write; send samples to an edge");
           }},
          {"GET, POST", "/sketchcar/v1/explain", [this](In in) {
             Result<HttpResponse> response = parts_->explain(in);
             return response.ok() ? *std::move(response) : error_response(response.error());
           }}};
}

void Hub::let_edges_go() {
  const auto until = Caller::Steady::now() + std::chrono::milliseconds(kLongestSilence);
  while (std::ranges::any_of(parts_->fleet.edges(), &HubEdge::has_calls) && Caller::Steady::now() < until)
    std::this_thread::sleep_for(std::chrono::milliseconds(kPlanningTick));
  parts_->transport->close();
}

StorageStatus Hub::storage_status() const { return parts_->archive.status(); }

std::size_t Hub::memory_bytes() const { return parts_->archive.memory_bytes(); }

bool Hub::is_settled() const {
  return parts_->transport->is_current() && !parts_->planning.is_pending() && parts_->wishes.is_settled();
}

void Hub::describe(Json& status) const {
  describe_hub(parts_->planning.current()->plan, parts_->hub, parts_->fleet, parts_->clock(), status);
  status["shard"] = parts_->hub.shard;
  const auto broker = parts_->transport->broker();
  status["broker"] = broker ? Json{{"url", broker->first}, {"error", text_or_null(broker->second)}} : Json();
}

std::string Hub::metrics() const { return edge_metrics(parts_->fleet, parts_->clock()); }

Status Hub::readiness() const { return parts_->transport->readiness(); }

Result<Answer> Hub::evaluate(Query query, const HttpRequest& request, const QueryParameters& parameters) {
  RETURN_IF_ERROR(readiness());
  ASSIGN_OR_RETURN(std::string moved, start_at_boundary(request, parts_->planning.current()->plan, query));
  ASSIGN_OR_RETURN(Answer answer, parts_->queries.evaluate(std::move(query), parameters));
  if (!moved.empty()) answer.infos.push_back(std::move(moved));
  return answer;
}

Result<LookUpResult> Hub::look_up(const LookUp& asked, const Caller& caller,
                                  std::vector<std::string>& warnings) {
  RETURN_IF_ERROR(readiness());
  return parts_->queries.look_up(asked, parts_->dialect, caller, warnings);
}

}  // namespace sketchcar
