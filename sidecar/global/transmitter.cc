#include "sidecar/global/transmitter.h"

#include <algorithm>
#include <random>

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

using Outcome = FrameReply::Outcome;

constexpr Millis kIdlePause = 50;
constexpr Millis kLongestBackoff = 3 * kSecond;
constexpr int kIntervalsUntilRefusalLapses = 3;

std::int64_t draw_instance() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1, std::int64_t{1} << 47)(source);
}

bool sends_alike(const EngineSetup& a, const EngineSetup& b) {
  return a.hub_plan == b.hub_plan && a.external_labels == b.external_labels && a.relabeling == b.relabeling;
}

void warn_of_short_windows(const HubPlan& plan, Millis interval) {
  const auto stream = std::find_if(plan.streams.begin(), plan.streams.end(), [&](const StreamPlan& each) {
    return each.kind != StreamKind::kPoints && each.length <= interval;
  });
  if (stream == plan.streams.end()) return;
  log_warning(
      "the hub has windows of {}; shorten transmit.sub_window_interval, or it may see them only once closed",
      format_duration(stream->length));
}

}  // namespace

Transmitter::Transmitter(const TransmitSettings& settings, std::unique_ptr<HubLink> link, Engine& engine,
                         Adopt adopt, Clock clock)
    : settings_(settings),
      link_(std::move(link)),
      engine_(engine),
      adopt_(std::move(adopt)),
      clock_(std::move(clock)),
      edge_(engine.store(), {.id = settings.edge_id,
                             .instance = draw_instance(),
                             .interval = settings.interval,
                             .epsilon = settings.epsilon,
                             .clock = clock_}) {}

Millis Transmitter::step() {
  if (engine_.setup()) heed_notices();
  std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!setup) return kIdlePause;  // State is being loaded, or its labels are changing.
  follow(std::move(setup));
  const std::string* frame = edge_.next_frame();
  if (frame == nullptr) return kIdlePause;
  backoff_ = send(*frame).ok() ? 0 : std::clamp(2 * backoff_, kIdlePause, kLongestBackoff);
  return backoff_;
}

void Transmitter::follow(std::shared_ptr<const EngineSetup> setup) {
  if (!setup->hub_plan || (followed_ && sends_alike(*followed_, *setup))) return;
  const HubPlan& plan = *setup->hub_plan;
  edge_.follow(plan, setup->external_labels);
  log_info("following the hub's plan {:016x}, with {} streams", plan.id(), plan.streams.size());
  warn_of_short_windows(plan, settings_.interval);
  followed_ = std::move(setup);
}

Status Transmitter::send(const std::string& frame) {
  const Result<std::optional<FrameReply>> reply = link_->send(frame);
  outage_.note(reply.ok() ? Status() : reply.error());
  RETURN_IF_ERROR(reply);
  const std::optional<FrameReply>& word = *reply;
  if (!word || word->outcome == Outcome::kApplied) {
    ++frames_;
    bytes_ += frame.size();
  }
  if (!word) {
    edge_.acknowledge();
    return {};
  }
  Status status = heed(*word);
  if (!status.ok() || word->outcome == Outcome::kApplied) refusal_.note(status);
  // A hub that rejects even the first frame of an epoch would otherwise be sent new ones without a pause.
  if (word->outcome == Outcome::kResync) return Error{ErrorCode::kUnavailable, word->message};
  return status;
}

// Behind a broker a hub speaks only to object, so its silence is what ends a refusal.
void Transmitter::heed_notices() {
  while (const std::optional<FrameReply> notice = link_->next_notice()) {
    if (notice->epoch != edge_.status().position.epoch) continue;
    if (const Status status = heed(*notice); !status.ok()) {
      refusal_.note(status);
      refused_at_ = clock_();
    }
  }
  if (refused_at_ != 0 && clock_() - refused_at_ > kIntervalsUntilRefusalLapses * settings_.interval) {
    refusal_.note({});
    refused_at_ = 0;
  }
}

Status Transmitter::heed(const FrameReply& reply) {
  edge_.take_reply(reply);
  switch (reply.outcome) {
    case Outcome::kApplied: return {};
    case Outcome::kResync:
      ++resyncs_;
      log_info("the hub asks for a resync: {}", reply.message);
      return {};
    case Outcome::kOtherPlan: return adopt(reply);
    case Outcome::kSendAgain:
    case Outcome::kRefused: break;
  }
  return Error{ErrorCode::kUnavailable, reply.message};
}

Status Transmitter::adopt(const FrameReply& reply) {
  const Result<HubPlan> plan = HubPlan::decode(reply.plan);
  if (!plan.ok())
    return make_error(plan.error().code, "its plan cannot be followed: {}", plan.error().message);
  const std::uint64_t followed = edge_.status().plan_id;
  if (plan->id() == followed) return Error{ErrorCode::kUnsupported, reply.message};
  if (followed != 0) log_info("the hub has another plan: {}", reply.message);
  RETURN_IF_ERROR(adopt_(*plan));
  if (std::shared_ptr<const EngineSetup> setup = engine_.setup()) follow(std::move(setup));
  return {};
}

TransmitStatus Transmitter::status() const {
  const Edge::Status edge = edge_.status();
  const std::string outage = outage_.cause();
  const std::string refusal = refusal_.cause();
  return {.url = link_->name(),
          .plan_id = edge.plan_id,
          .frames = frames_,
          .bytes = bytes_,
          .resyncs = resyncs_,
          .error = outage.empty() ? refusal : outage,
          .is_settled = edge.is_settled && refusal.empty()};
}

}  // namespace sketchcar
