#include "precompute/global/hub_receiver.h"

namespace sketchcar {
namespace {

using Outcome = FrameReply::Outcome;
constexpr std::size_t kMostRetired = 64;

class Receipt {
 public:
  Receipt(HubState& hub, HubEdge& edge, Frame frame, Hub::Route route)
      : hub_(hub), edge_(edge), frame_(std::move(frame)), at_(frame_.position), route_(route) {}

  FrameReply settle(Millis came_at, const std::function<Status()>& persist) {
    // Once the successor has gone silent, the other may be the one that is left.
    const bool is_contested = edge_.heard_at && came_at - *edge_.heard_at <= hub_.options.silence_limit;
    if (edge_.retired.contains(at_.instance) && is_contested && route_ != Hub::Route::kOwnLog) {
      return reply(Outcome::kRefused,
                   fmt::format("a newer process also sends as edge \"{}\"; give each edge its own "
                               "transmit.edge_id",
                               frame_.edge_id));
    }
    if (route_ != Hub::Route::kOwnLog && !edge_.retired.contains(at_.instance)) {
      const std::lock_guard lock(hub_.mutex);
      edge_.heard_at = came_at;
    }
    const bool is_checkpoint = frame_.role == Frame::Role::kCheckpoint;
    if (is_checkpoint && route_ != Hub::Route::kOwnLog)
      return reply(Outcome::kRefused, "an edge sends no checkpoint");
    if (is_other_plan() && (route_ == Hub::Route::kDirect || (frame_.plan_id == 0 && !is_checkpoint)))
      return other_plan();
    if (std::optional<FrameReply> out_of_turn = is_checkpoint ? std::nullopt : check_turn())
      return *out_of_turn;
    if (hub_.memory_bytes > hub_.options.memory_limit_bytes && route_ != Hub::Route::kOwnLog) {
      return reply(Outcome::kSendAgain, "the hub has reached storage.memory_limit");
    }
    if (const Status status = take(persist); !status.ok()) {
      return status.error().code == ErrorCode::kUnavailable
                 ? reply(Outcome::kSendAgain, status.error().message)
                 : resync(status.error().message);
    }
    return is_other_plan() && route_ == Hub::Route::kBroker ? other_plan() : applied();
  }

 private:
  bool is_other_plan() const { return frame_.plan_id != hub_.plan_id; }

  FrameReply reply(Outcome outcome, std::string message = {}) const {
    return {outcome, at_.epoch, at_.sequence, std::move(message)};
  }
  FrameReply other_plan() const {
    FrameReply out =
        reply(Outcome::kOtherPlan, fmt::format("the frame follows plan {:016x}, but the hub's is {:016x}",
                                               frame_.plan_id, hub_.plan_id));
    out.plan = hub_.encoded_plan;
    return out;
  }
  FrameReply resync(std::string why) const {
    FrameReply out = reply(Outcome::kResync, std::move(why));
    out.least_epoch = edge_.received().epoch + 1;
    return out;
  }
  FrameReply applied() const {
    FrameReply out = reply(Outcome::kApplied);
    if (at_.epoch != edge_.applied.epoch || at_.sequence != edge_.first_batch_end) return out;
    for (const auto& [id, plan] : hub_.streams) {
      const StreamCopy* copy = edge_.copy.find(id);
      out.holdings[id] = copy != nullptr ? copy->final_units : TimeSet();
    }
    return out;
  }

  std::optional<FrameReply> check_turn() const {
    const FramePosition& last = edge_.received();
    if (at_.epoch < last.epoch || (at_.epoch == last.epoch && at_.instance != last.instance)) {
      return resync("the frame is from an earlier epoch");
    }
    const std::int64_t expected = at_.epoch == last.epoch ? last.sequence + 1 : 1;
    if (at_.sequence == expected) return std::nullopt;
    if (at_.sequence >= 1 && at_.sequence < expected) return applied();
    return resync(fmt::format("frame {} came where {} was due", at_.sequence, expected));
  }

  Status take(const std::function<Status()>& persist) {
    const bool continues = at_.epoch == edge_.received().epoch && frame_.role != Frame::Role::kCheckpoint;
    std::string payload;
    for (std::size_t i = 0; continues && i < edge_.pending.size(); ++i) payload += edge_.pending[i].payload;
    payload += frame_.payload;
    const std::size_t limit =
        route_ == Hub::Route::kOwnLog ? hub_.options.max_batch_bytes * 16 : hub_.options.max_batch_bytes;
    if (payload.size() > limit)
      return make_error(ErrorCode::kTooLarge, "a batch is past the limit of {} bytes", limit);
    if (frame_.role == Frame::Role::kMoreFollows) {
      RETURN_IF_ERROR(persist());
      const std::lock_guard lock(hub_.mutex);
      retire_predecessor();
      if (!continues) edge_.pending.clear();
      edge_.pending.push_back(std::move(frame_));
      return {};
    }

    const bool starts_epoch = !continues || at_.epoch != edge_.applied.epoch;
    ASSIGN_OR_RETURN(const Batch batch, Batch::decode(payload, limit));
    ASSIGN_OR_RETURN(const EdgeCopy::Staged staged, edge_.copy.stage(batch, starts_epoch, hub_.streams));
    RETURN_IF_ERROR(persist());
    const std::lock_guard lock(hub_.mutex);
    retire_predecessor();
    hub_.memory_bytes -= edge_.copy.memory_bytes();
    edge_.copy.commit(staged, hub_.streams);
    hub_.memory_bytes += edge_.copy.memory_bytes();
    edge_.pending.clear();
    edge_.applied = at_;
    if (starts_epoch) edge_.first_batch_end = at_.sequence;
    return {};
  }

  void retire_predecessor() {
    const FramePosition& last = edge_.received();
    edge_.retired.erase(at_.instance);
    if (last.sequence == 0 || last.instance == at_.instance) return;
    if (edge_.retired.size() == kMostRetired) edge_.retired.erase(edge_.retired.begin());
    edge_.retired.insert(last.instance);
  }

  HubState& hub_;
  HubEdge& edge_;
  Frame frame_;
  const FramePosition at_;
  const Hub::Route route_;
};

}  // namespace

FrameReply receive_frame(HubState& hub, std::string_view bytes, Hub::Route route, const Hub::Persist& persist,
                         Millis came_at) {
  Result<Frame> frame = Frame::decode(bytes);
  if (!frame.ok()) {
    const bool is_damaged = frame.error().code == ErrorCode::kCorrupt;
    return {.outcome = is_damaged ? Outcome::kSendAgain : Outcome::kRefused,
            .message = frame.error().message};
  }
  const auto edge = hub.edges.find(frame->edge_id);
  if (edge == hub.edges.end()) {
    return {Outcome::kRefused, frame->position.epoch, frame->position.sequence,
            fmt::format("edge \"{}\" is not in the hub's hub.edges", frame->edge_id.substr(0, 100))};
  }
  return Receipt(hub, edge->second, *std::move(frame), route).settle(came_at, [&]() -> Status {
    const Status status = persist ? persist(bytes) : Status();
    if (status.ok()) return {};
    return make_error(ErrorCode::kUnavailable, "the hub cannot store the frame: {}", status.error().message);
  });
}

}  // namespace sketchcar
