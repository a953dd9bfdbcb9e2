#include "sidecar/hub/reception.h"

namespace sketchcar {
namespace {

Error not_listed(const std::string& id) {
  return make_error(ErrorCode::kUnsupported, "edge {:?} is not in the hub's hub.edges", id.substr(0, 100));
}

}  // namespace

Result<std::shared_ptr<HubEdge>> Reception::admit(const wire::Report& report) const {
  std::shared_ptr<HubEdge> edge = fleet_.find(report.edge_id());
  const HubEdge::State state = edge ? edge->state() : HubEdge::State();
  if (!state.is_listed) return not_listed(report.edge_id());
  const bool has_rival = state.is_connected && state.instance != report.instance() && edge->is_alive();
  if (has_rival && report.has_hello() && report.hello().started_at() <= state.hello->started_at()) {
    return make_error(ErrorCode::kUnsupported,
                      "a newer process also sends as edge {:?}; give each edge its own transmit.edge_id",
                      report.edge_id());
  }
  return edge;
}

void Reception::greet(HubEdge& edge, const wire::Report& report) {
  const HubEdge::State before = edge.state();
  if (before.instance != report.instance()) edge.disconnect("it has restarted");
  fleet_.introduce(edge, report.hello());
  edge.note_heard();
  // An edge keeps what it has yet to tell only while it runs, and while its streams are wished for.
  const bool was_long_away = edge.state().heard_at.value_or(0) - before.heard_at.value_or(0) > kLongestEpoch;
  const bool needs_new_epoch =
      !edge.is_connected() && (before.readable_instance != report.instance() || was_long_away);
  if (needs_new_epoch) edge.doubt_copy();
  edge.update([&](HubEdge::State& state) {
    state.needs_new_epoch |= needs_new_epoch;
    state.needs_wishes |= !state.is_connected || report.listens();
    state.instance = report.instance();
    state.is_connected = true;
    state.is_released = false;
  });
}

Status Reception::take(const wire::Report& report, std::size_t bytes, std::optional<Millis> stored_at) {
  ASSIGN_OR_RETURN(const std::shared_ptr<HubEdge> edge, admit(report));
  const bool is_frame = report.epoch() != 0;
  if (report.has_hello() && !is_frame) greet(*edge, report);
  if (report.has_hello() && is_frame && !edge->is_connected()) fleet_.introduce(*edge, report.hello());
  const HubEdge::State state = edge->state();
  if (state.is_connected && state.instance != report.instance() && !stored_at)
    return make_error(ErrorCode::kUnsupported, "another process is connected as edge {:?}", report.edge_id());
  if (!stored_at) edge->note_heard();
  edge->update([&](HubEdge::State& changed) {
    if (stored_at) changed.heard_at = std::max(*stored_at, changed.heard_at.value_or(kStartOfTime));
    if (report.wishes() == changed.unacknowledged_wishes) changed.unacknowledged_wishes = 0;
    changed.frames += is_frame ? 1 : 0;
    changed.bytes += is_frame ? bytes : 0;
  });
  if (report.call() != 0) edge->take_answer(report);
  return is_frame ? archive_.take(*edge, report) : Status();
}

Reception::ReleasedReply Reception::take_released(std::string_view bytes, bool is_awaited,
                                                  std::optional<Millis> stored_at) {
  const Result<frames::Frame> frame = open_frame(bytes);
  const std::shared_ptr<HubEdge> edge = frame.ok() ? fleet_.find(frame->edge_id()) : nullptr;
  if (!edge || !edge->state().is_listed) {
    frames::Reply refusal;
    refusal.set_outcome(
        static_cast<int>(frame.ok() ? ReleasedOutcome::kRefused : ReleasedOutcome::kSendAgain));
    refusal.set_epoch(frame.ok() ? frame->epoch() : 0);
    refusal.set_message(frame.ok() ? not_listed(frame->edge_id()).message : frame.error().message);
    return {frame.ok() ? frame->edge_id() : "", refusal};
  }
  if (!stored_at && !edge->is_connected()) edge->note_heard();
  frames::Reply reply = archive_.take_released(*edge, *frame, is_awaited);
  edge->update([&](HubEdge::State& state) {
    if (stored_at) state.heard_at = std::max(*stored_at, state.heard_at.value_or(kStartOfTime));
    state.is_released = !state.is_connected && frame->plan_id() != 0;
    ++state.frames;
    state.bytes += bytes.size();
    state.resyncs += !stored_at && reply.outcome() == static_cast<int>(ReleasedOutcome::kResync) ? 1 : 0;
  });
  return {edge->id(), std::move(reply)};
}

}  // namespace sketchcar
