#include "sidecar/hub/hub_edge.h"

#include "precompute/files/parse_message.h"
#include "promql/model/time_text.h"
#include "sidecar/global/protocol.h"

namespace sketchcar {

struct HubEdge::Call {
  std::uint64_t id = 0;
  Caller::Steady::time_point began = Caller::Steady::now();
  bool is_done = false;
  std::string payload;
  std::string failure;
  std::optional<Result<wire::Answer>> answer;  // For the caller's thread.
};

HubEdge::HubEdge(std::string edge_id, const HubSettings& settings, Clock clock)
    : id_(std::move(edge_id)),
      silence_limit_(settings.silence_limit),
      clock_(std::move(clock)),
      last_call_(static_cast<std::uint64_t>(draw_id())) {}

HubEdge::State HubEdge::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void HubEdge::update(const std::function<void(State&)>& change) {
  const std::lock_guard lock(mutex_);
  change(state_);
}

bool HubEdge::is_connected() const {
  const std::lock_guard lock(mutex_);
  return state_.is_connected;
}

bool HubEdge::is_alive() const {
  const std::lock_guard lock(mutex_);
  return (state_.is_connected || state_.is_released) && state_.heard_at &&
         clock_() - *state_.heard_at <= silence_limit_;
}

void HubEdge::note_heard() {
  const std::lock_guard lock(mutex_);
  state_.heard_at = clock_();
  heard_moment_ = Caller::Steady::now();
}

void HubEdge::disconnect(const std::string& why) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(state_.is_connected, false)) state_.why_lost = why;
  for (const auto& [id, call] : std::exchange(calls_, {})) {
    call->is_done = true;
    call->failure = why;
  }
  call_ended_.notify_all();
}

void HubEdge::doubt_copy() {
  const std::lock_guard lock(copy_mutex);
  copy.doubt([](const PartPlan& stream) { return !stream.is_released; });
}

bool HubEdge::has_calls() const {
  const std::lock_guard lock(mutex_);
  return !calls_.empty();
}

std::string HubEdge::why_not_called() const {
  if (!state_.is_listed) return "it has been removed from hub.edges, and only what it had pushed is left";
  if (!state_.heard_at) return "it has not been heard from";
  if (state_.is_released && clock_() - *state_.heard_at <= silence_limit_)
    return "it is of an earlier release, which serves only planned queries, and it has not pushed that";
  return fmt::format("{}it was last heard at {}", state_.why_lost.empty() ? "" : state_.why_lost + ", and ",
                     format_rfc3339(*state_.heard_at));
}

HubEdge::CallPtr HubEdge::call(wire::Call call, Downlink& downlink) {
  wire::Order order;
  std::unique_lock lock(mutex_);
  order.set_instance(state_.instance);
  const auto end = [this, &downlink, order](Call* ended) mutable {
    const std::unique_ptr<Call> owned(ended);
    std::unique_lock ending(mutex_);
    if (calls_.erase(ended->id) == 0) return;
    ending.unlock();
    order.set_cancelled_call(ended->id);
    static_cast<void>(downlink.send(id_, order));  // Or it runs until its timeout.
  };
  CallPtr pending(new Call{++last_call_}, end);
  if (!state_.is_connected) {
    pending->is_done = true;
    pending->failure = why_not_called();
    return pending;
  }
  calls_[pending->id] = pending.get();
  lock.unlock();
  call.set_id(pending->id);
  *order.mutable_call() = std::move(call);
  const Status sent = downlink.send(id_, order);
  lock.lock();
  if (!sent.ok() && calls_.erase(pending->id) > 0) {
    pending->is_done = true;
    pending->failure = sent.error().message;
  }
  return pending;
}

void HubEdge::take_answer(const wire::Report& report) {
  const std::lock_guard lock(mutex_);
  state_.answer_bytes += report.payload().size();
  const auto found = calls_.find(report.call());
  if (found == calls_.end()) return;
  Call& call = *found->second;
  call.payload += report.payload();
  if (call.payload.size() > kMostMessageBytes) call.failure = "its answer is too long";
  if (report.has_more() && call.failure.empty()) return;
  call.is_done = true;
  calls_.erase(found);
  call_ended_.notify_all();
}

Result<const wire::Answer*> HubEdge::wait_for(Call& call, Millis patience,
                                              const std::function<bool()>& is_overdue) {
  using std::chrono::milliseconds;
  constexpr milliseconds kPoll(50);
  std::unique_lock lock(mutex_);
  while (!call.is_done) {
    const auto now = Caller::Steady::now();
    if (is_overdue && is_overdue())
      return Error{ErrorCode::kTimeout, fmt::format("query timed out waiting for edge {:?}", id_)};
    if (now - call.began > milliseconds(patience)) {
      state_.failed_at = clock_();
      return make_error(ErrorCode::kUnavailable, "it has not answered within {}", format_duration(patience));
    }
    if (now - std::max(call.began, heard_moment_) > milliseconds(kLongestSilence)) {
      lock.unlock();
      disconnect("it has fallen silent");
      lock.lock();
    }
    call_ended_.wait_for(lock, kPoll, [&] { return call.is_done; });
  }
  lock.unlock();
  if (!call.failure.empty()) return Error{ErrorCode::kUnavailable, call.failure};
  if (!call.answer) {
    const Result<std::string> plain = decompressed(std::exchange(call.payload, {}));
    call.answer = plain.ok() ? parse_message<wire::Answer>(*plain) : plain.error();
  }
  if (!call.answer->ok()) return Error{ErrorCode::kUnavailable, call.answer->error().message};
  return &**call.answer;
}

}  // namespace sketchcar
