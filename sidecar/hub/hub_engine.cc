#include "sidecar/hub/hub_engine.h"

#include <algorithm>

#include "sidecar/engine/engine.h"
#include "sidecar/global/saved_plans.h"

namespace sketchcar {
namespace {

constexpr Millis kMaintenanceInterval = 10 * kSecond;

}  // namespace

HubEngine::HubEngine(const Settings& settings, const DataFolder& folder, const Clock& clock)
    : settings_(settings),
      folder_(folder),
      clock_(clock),
      dialect_(configured_dialect(settings)),
      hub_({.edges = settings.hub->edges,
            .silence_limit = settings.hub->silence_limit,
            .declines_partial = settings.hub->declines_partial,
            .memory_limit_bytes = settings.storage.memory_limit_bytes,
            .clock = clock}),
      targets_({}, Plan{}, dialect_),
      workload_(settings) {
  for (const std::string& id : settings.hub->edges) traffic_[id];
  replan(has_broker() ? HubProfiles() : load_sizing(folder));
  log_queries();
  if (!has_broker()) log_.emplace(settings.storage, folder, hub_);
}

void HubEngine::configure(const Settings& settings) {
  const std::lock_guard lock(replanning_);
  workload_.defaults = settings.defaults;
  workload_.queries = settings.queries;
  replan(has_broker() ? HubProfiles() : planning()->sized_for);
  log_queries();
}

// Replicas agree on a plan only if it rests on their settings alone, and not on what each has seen.
void HubEngine::replan(const HubProfiles& profiles) {
  const std::shared_ptr<const HubPlanning> last = has_broker() ? nullptr : planning();
  auto next = std::make_shared<const HubPlanning>(plan_hub(workload_, dialect_, profiles, last.get()));
  if (!has_broker() && next->sized_for != (last ? last->sized_for : profiles)) {
    if (const Status status = save_sizing(folder_, next->sized_for); !status.ok())
      log_warning("after a restart the plan may differ: {}", status.error().message);
  }
  if (last && last->plan.id() != next->plan.id()) log_info("the plan is now {:016x}", next->plan.id());
  hub_.set_plan(next->plan, next->share(settings_.hub->shard, settings_.hub->shards));
  targets_.replan({.queries = next->queries, .default_target = workload_.defaults.target}, dialect_);
  const std::lock_guard lock(mutex_);
  planning_ = std::move(next);
}

void HubEngine::log_queries() const {
  const std::shared_ptr<const HubPlanning> current = planning();
  for (const PlannedQuery& query : current->queries) {
    if (query.why_forwarded)
      log_warning("{}: a hub cannot answer {}: {}", query.origin, query.text, query.why_forwarded->message);
  }
  log_info("plan {:016x} has {} streams for {} queries, over {} edges", current->plan.id(),
           current->plan.streams.size(), current->queries.size(), settings_.hub->edges.size());
}

HubEngine::Receipt HubEngine::receive(std::string_view frame, std::optional<Millis> came_at) {
  const Result<Frame> decoded = Frame::decode(frame);
  Receipt receipt{decoded.ok() ? decoded->edge_id : "",
                  log_ ? hub_.receive(frame, Hub::Route::kDirect, std::bind_front(&HubLog::append, &*log_))
                       : hub_.receive(frame, Hub::Route::kBroker, {}, came_at)};
  const std::lock_guard lock(mutex_);
  if (const auto found = traffic_.find(receipt.edge_id); found != traffic_.end()) {
    ++found->second.frames;
    found->second.bytes += frame.size();
    if (receipt.reply.outcome == FrameReply::Outcome::kResync && !came_at) ++found->second.resyncs;
  }
  return receipt;
}

Millis HubEngine::maintain() {
  if (log_) log_->maintain();
  if (const Millis now = clock_(); now >= next_maintenance_) {
    next_maintenance_ = now + kMaintenanceInterval;
    hub_.maintain();
    const std::lock_guard lock(replanning_);
    if (const HubProfiles profiles = hub_.profiles(); !has_broker() && !profiles.empty()) {
      HubProfiles known = profiles;
      known.merge(HubProfiles(planning()->sized_for));  // A stream that is new has no profile yet.
      replan(known);
    }
  }
  return std::min(settings_.storage.log_sync_interval, kMaintenanceInterval);
}

std::shared_ptr<const HubPlanning> HubEngine::planning() const {
  const std::lock_guard lock(mutex_);
  return planning_;
}

std::map<std::string, EdgeTraffic> HubEngine::traffic() const {
  const std::lock_guard lock(mutex_);
  return traffic_;
}

}  // namespace sketchcar
