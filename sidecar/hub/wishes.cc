#include "sidecar/hub/wishes.h"

#include "sidecar/global/protocol.h"

namespace sketchcar {
namespace {

/// Through NATS an edge goes on pushing while the hubs are away, but not for one that is gone for good.
constexpr Millis kLease = 6 * kHour;
constexpr Millis kRenewal = 20 * kMinute;
constexpr Millis kRetry = 2 * kSecond;

bool are_alike(const std::map<std::uint64_t, PartPlan>& a, const std::map<std::uint64_t, PartPlan>& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.max_epsilon == other.second.max_epsilon &&
           one.second.history == other.second.history;
  });
}

}  // namespace

void Wishes::step(bool knows_holdings) {
  const Millis now = clock_();
  const std::shared_ptr<const HubPlanning::Current> current = planning_.current();
  const bool is_round = std::abs(now - last_round_) >= kRetry;
  if (is_round) last_round_ = now;
  wire::Order greeting;
  greeting.set_greets(true);
  bool are_all_told = knows_holdings;
  for (const HubSite& site : current->sites->sites) {
    for (const std::shared_ptr<HubEdge>& edge : site.edges) {
      if (edge->is_connected() && !edge->is_alive()) edge->disconnect("it has fallen silent");
      const HubEdge::State state = edge->state();
      if (!state.is_connected && state.is_listed && is_round)
        static_cast<void>(downlink_.send(edge->id(), greeting));
      if (!knows_holdings || !site.site) continue;
      if (is_round && settings_.shards > 1 && !planning_.is_pending() && current == planning_.current()) {
        // Through NATS, each shard is given the streams of all.
        const std::map<std::uint64_t, PartPlan> own = current->streams_at(site);
        const std::lock_guard lock(edge->copy_mutex);
        edge->copy.keep_only(
            [&](const PartPlan& plan) { return plan.is_released || own.contains(plan.id()); });
      }
      if (!state.is_connected) continue;
      Told& told = told_[edge->id()];
      const bool is_awaited = state.unacknowledged_wishes != 0;
      const bool is_due = state.needs_wishes || now - told.at >= (is_awaited ? kRetry : kRenewal);
      if (!is_due && current == followed_) continue;
      are_all_told &= is_due || !is_awaited;
      if (!is_due && is_awaited) continue;
      std::map<std::uint64_t, PartPlan> streams = current->streams_at(site);
      if (is_due || told.plan_id != current->plan.id || !are_alike(streams, told.streams))
        send(*edge, std::move(streams), current->plan.id, /*repeats_all=*/is_due, told);
    }
  }
  const std::lock_guard lock(mutex_);
  if (are_all_told) followed_ = current;
}

void Wishes::send(HubEdge& edge, std::map<std::uint64_t, PartPlan> streams, std::uint64_t plan_id,
                  bool repeats_all, Told& told) {
  wire::Order order;
  wire::Wishes& wishes = *order.mutable_wishes();
  wishes.set_id(static_cast<std::uint64_t>(draw_id()));
  wishes.set_plan_id(plan_id);
  wishes.set_heartbeat(settings_.silence_limit / 3);
  write_version(version_, *wishes.mutable_version());
  edge.update([&](HubEdge::State& state) {
    order.set_instance(state.instance);
    wishes.set_needs_new_epoch(std::exchange(state.needs_new_epoch, false));
    state.needs_wishes = false;
    state.unacknowledged_wishes = wishes.id();
  });
  for (const auto& [id, plan] : told.streams) {
    if (!streams.contains(id)) plan.write(*wishes.add_streams()->mutable_part());
  }
  std::unique_lock lock(edge.copy_mutex);
  edge.copy.doubt([&](const PartPlan& held) { return !streams.contains(held.id()); });
  for (const auto& [id, plan] : streams) {
    wire::Wish& wish = *wishes.add_streams();
    plan.write(*wish.mutable_part());
    wish.set_lease(kLease);
    const auto known = told.streams.find(id);
    const bool is_known = known != told.streams.end();
    if (is_known && plan.max_epsilon < known->second.max_epsilon) {
      write_times(TimeSet(kAllTime), *wish.mutable_missing());  // What is held is too coarse now.
    } else if (repeats_all || !is_known || known->second.history < plan.history) {
      // Otherwise what is missing may be on its way, and would come twice.
      write_times(TimeSet(kAllTime).without(edge.copy.final_units(plan)), *wish.mutable_missing());
    }
  }
  lock.unlock();
  told = {std::move(streams), plan_id, clock_()};
  static_cast<void>(downlink_.send(edge.id(), order));  // They go again until they are acknowledged.
}

bool Wishes::is_settled() const {
  const std::shared_ptr<const HubPlanning::Current> current = planning_.current();
  if (const std::lock_guard lock(mutex_); followed_ != current) return false;
  return std::ranges::all_of(current->sites->sites, [](const HubSite& site) {
    return std::ranges::none_of(site.edges, [](const std::shared_ptr<HubEdge>& edge) {
      const HubEdge::State state = edge->state();
      return state.is_connected && (state.needs_wishes || state.unacknowledged_wishes != 0);
    });
  });
}

}  // namespace sketchcar
