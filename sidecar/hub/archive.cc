#include "sidecar/hub/archive.h"

#include "precompute/files/parse_message.h"
#include "promql/model/time_text.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr Millis kExpiryInterval = 5 * kSecond;
constexpr Millis kUsualRetention = 15 * kDay;

std::string record_of(const HubEdge& edge, const Shipment& shipment, bool with_hello) {
  const HubEdge::State state = edge.state();
  wire::Saved saved;
  saved.set_edge_id(edge.id());
  saved.set_heard_at(state.heard_at.value_or(0));
  if (with_hello && state.hello) *saved.mutable_hello() = *state.hello;
  write_changes(shipment.changes, *saved.mutable_changes());
  if (!shipment.updates.empty()) saved.set_frame(FrameCoder().encode(shipment.updates));
  return saved.SerializeAsString();
}

}  // namespace

Archive::Archive(const Settings& settings, const DataFolder& folder, PrometheusVersion version, Fleet& fleet,
                 const HubPlanning& planning, Clock clock)
    : settings_(settings),
      version_(version),
      fleet_(fleet),
      planning_(planning),
      clock_(std::move(clock)),
      log_(settings.storage, folder) {
  log_.replay([this](std::string_view record) { restore(record); });
  is_replaying_ = false;
  turns_.clear();
  for (const std::shared_ptr<HubEdge>& edge : fleet_.edges()) edge->doubt_copy();
  maintain();
}

void Archive::restore(std::string_view record) {
  if (is_released_frame(record)) {
    if (const Result<frames::Frame> frame = open_frame(record); frame.ok())
      take_released(*fleet_.find_or_add(frame->edge_id()), *frame, /*is_awaited=*/false);
    return;
  }
  const Result<wire::Saved> saved = parse_message<wire::Saved>(record);
  if (!saved.ok()) return;
  HubEdge& edge = *fleet_.find_or_add(saved->edge_id());
  if (saved->has_hello()) fleet_.introduce(edge, saved->hello());
  if (saved->heard_at() != 0) edge.update([&](HubEdge::State& state) { state.heard_at = saved->heard_at(); });
  Shipment shipment{read_changes(saved->changes())};
  if (!saved->frame().empty()) {
    Result<std::vector<StreamUpdate>> updates = FrameCoder().decode(saved->frame(), version_);
    if (updates.ok()) {
      shipment.updates = *std::move(updates);
    } else {
      log_warning("some of what edge {:?} had pushed is not restored: {}", edge.id(),
                  updates.error().message);
    }
  }
  static_cast<void>(keep(edge, shipment));  // Nothing is written.
}

Status Archive::keep(HubEdge& edge, const Shipment& shipment) {
  if (shipment.changes.empty() && shipment.updates.empty()) return {};
  Status saved;
  if (settings_.hub->link.is_nats()) {
    has_unlogged_ = true;
  } else if (!is_replaying_) {
    saved = log_.append(record_of(edge, shipment, /*with_hello=*/!edge.state().is_saved));
  }
  const std::lock_guard lock(edge.copy_mutex);
  edge.copy.apply(shipment);
  return saved;
}

Status Archive::take(HubEdge& edge, const wire::Report& frame) {
  const std::lock_guard lock(mutex_);
  Turn& turn = turns_[edge.id()];
  const bool is_same_epoch = frame.instance() == turn.instance && frame.epoch() == turn.epoch;
  if (is_same_epoch && frame.sequence() <= turn.sequence) return {};
  const bool follows = frame.instance() == turn.instance &&
                       (frame.sequence() == 1 || (is_same_epoch && frame.sequence() == turn.sequence + 1));
  if (!follows) edge.doubt_copy();
  if (frame.sequence() == 1) {
    turn.coder.emplace();
    turn.payload.clear();
  } else if (!is_same_epoch || frame.sequence() != turn.sequence + 1 ||
             turn.payload.size() > kMostMessageBytes) {
    turn.coder.reset();
  }
  std::tie(turn.instance, turn.epoch, turn.sequence) =
      std::tuple(frame.instance(), frame.epoch(), frame.sequence());
  Shipment shipment{read_changes(frame.changes())};
  if (turn.coder) turn.payload += frame.payload();
  if (turn.coder && !frame.has_more()) {
    Result<std::vector<StreamUpdate>> updates = turn.coder->decode(std::exchange(turn.payload, {}), version_);
    if (updates.ok()) {
      shipment.updates = *std::move(updates);
    } else {
      log_warning("a frame of edge {:?} is not applied: {}", edge.id(), updates.error().message);
      turn.coder.reset();
    }
  }
  bool is_of_predecessor = false;
  edge.update([&](HubEdge::State& state) {
    is_of_predecessor = state.is_connected && state.instance != frame.instance();
    state.readable_instance = turn.coder ? frame.instance() : 0;
    if (turn.coder && frame.sequence() == 1 && !is_of_predecessor) state.needs_new_epoch = false;
    if (turn.coder) return;
    state.resyncs += std::exchange(state.needs_new_epoch, true) ? 0 : 1;
    state.needs_wishes = true;
  });
  Status kept = keep(edge, shipment);
  if (is_of_predecessor) edge.doubt_copy();
  return kept;
}

Result<std::vector<StreamUpdate>> Archive::read_released(HubEdge& edge, const frames::Frame& frame,
                                                         const ReleasedStreams& known) {
  std::optional<ReleasedReader>& reader = turns_[edge.id()].released;
  if (!reader) reader.emplace(settings_.hub->replica_labels);
  ASSIGN_OR_RETURN(std::vector<StreamUpdate> updates, reader->read(frame, known));
  const std::optional<wire::Hello> said = edge.state().hello;
  if (!said || (said->started_at() == 0 && !reader->site().labels.empty())) {
    wire::Hello hello;
    write_site(reader->site(), hello);
    fleet_.introduce(edge, hello);
  }
  return updates;
}

frames::Reply Archive::take_released(HubEdge& edge, const frames::Frame& frame, bool is_awaited) {
  frames::Reply reply;
  reply.set_epoch(frame.epoch());
  reply.set_sequence(frame.sequence());
  const auto with = [&](ReleasedOutcome outcome, const std::string& message) {
    reply.set_outcome(static_cast<int>(outcome));
    reply.set_message(message);
    return reply;
  };
  const std::shared_ptr<const HubPlanning::Released> released = planning_.released();
  const auto other_plan = [&] {
    reply.set_plan(released->plan);
    return with(ReleasedOutcome::kOtherPlan, fmt::format("the hub's plan is {:016x}", released->plan_id));
  };
  const bool is_other_plan = static_cast<std::uint64_t>(frame.plan_id()) != released->plan_id;
  if (is_other_plan && (is_awaited || frame.plan_id() == 0)) return other_plan();
  const std::lock_guard lock(mutex_);
  Result<std::vector<StreamUpdate>> updates = read_released(edge, frame, released->streams);
  const ReleasedReader& reader = *turns_[edge.id()].released;
  if (!updates.ok()) {
    reply.set_least_epoch(reader.epoch() + 1);
    return with(ReleasedOutcome::kResync, updates.error().message);
  }
  if (const Status kept = keep(edge, {{}, *std::move(updates)}); !kept.ok())
    return with(ReleasedOutcome::kSendAgain, kept.error().message);
  if (is_other_plan) return other_plan();
  const std::shared_lock reading(edge.copy_mutex);
  for (const std::uint64_t id :
       reader.has_just_begun() ? reader.stream_ids() : std::vector<std::uint64_t>()) {
    if (!released->streams.contains(id)) continue;
    frames::Holding& holding = *reply.add_holdings();
    holding.set_stream_id(static_cast<std::int64_t>(id));
    write_times(edge.copy.final_units(reader.as_held(released->streams.at(id))),
                *holding.mutable_final_units());
  }
  return with(ReleasedOutcome::kApplied, "");
}

Status Archive::save_all(const HubLog::Write& write) {
  for (const std::shared_ptr<HubEdge>& edge : fleet_.edges()) {
    RETURN_IF_ERROR(write(record_of(*edge, {}, /*with_hello=*/true)));
    const std::shared_lock lock(edge->copy_mutex);
    for (const auto& [id, stream] : edge->copy.streams()) {
      RETURN_IF_ERROR(stream.save([&](StreamUpdate update) {
        Shipment one;
        one.updates.push_back(std::move(update));
        return write(record_of(*edge, one, /*with_hello=*/false));
      }));
    }
  }
  return {};
}

void Archive::expire() {
  const std::vector<std::shared_ptr<HubEdge>> edges = fleet_.edges();
  TimeRange held;
  for (const std::shared_ptr<HubEdge>& edge : edges) {
    const std::shared_lock lock(edge->copy_mutex);
    const TimeRange own = edge->copy.span();
    held = {std::min(held.first, own.first), std::max(held.last, own.last)};
  }
  const Millis retention = settings_.storage.retention.get().value_or(kUsualRetention);
  fleet_.forget_before(clock_() - retention);
  // Sample time, so that a replay gives the same state, but no later than the clock, so that no edge's future
  // samples age the others' units early.
  const Millis now = std::min(held.last, clock_());
  for (Millis kept = retention;; kept = std::min(kept, now - held.first) * 3 / 4) {
    const bool is_short_of_room = kept < retention;
    std::size_t bytes = 0;
    for (const std::shared_ptr<HubEdge>& edge : edges) {
      const std::lock_guard lock(edge->copy_mutex);
      edge->copy.drop_before(now - kept, /*spares_reach=*/!is_short_of_room);
      bytes += edge->copy.memory_bytes();
    }
    memory_bytes_ = bytes;
    if (bytes > settings_.storage.memory_limit_bytes / 2 && kept > 0) continue;
    if (is_short_of_room)
      log_warning("what was pushed fills its half of storage.memory_limit, so only the last {} is kept",
                  format_duration(std::max<Millis>(kept, 0)));
    return;
  }
}

Millis Archive::maintain() {
  const Millis now = clock_();
  const std::lock_guard lock(mutex_);
  if (std::abs(now - expired_at_) >= kExpiryInterval) {
    expired_at_ = now;
    expire();
  }
  if (log_.needs_checkpoint() ||
      (has_unlogged_ && now - checkpoint_at_ >= settings_.storage.snapshot_interval)) {
    log_.checkpoint([this](const HubLog::Write& write) { return save_all(write); });
    has_unlogged_ = false;
    checkpoint_at_ = now;
  }
  for (const std::shared_ptr<HubEdge>& edge : fleet_.edges()) {
    bool was_saved = true;
    edge->update([&](HubEdge::State& state) { was_saved = std::exchange(state.is_saved, true); });
    if (!was_saved)
      static_cast<void>(log_.append(record_of(*edge, {}, /*with_hello=*/true)));  // It logs a failure.
  }
  log_.sync();
  return std::min(settings_.storage.log_sync_interval, kExpiryInterval);
}

}  // namespace sketchcar
