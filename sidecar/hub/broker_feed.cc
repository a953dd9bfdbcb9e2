#include "sidecar/hub/broker_feed.h"

#include <algorithm>

#include "precompute/global/edge.h"
#include "promql/model/time_text.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

using Outcome = FrameReply::Outcome;

constexpr Millis kFrameWait = 200;
constexpr int kIdleWaitsPerCheck = 5;
constexpr Millis kRetryPause = 500;

/// A new replica can read an edge's frames only from the start of an epoch.
Millis max_age_for(const HubPlan& plan) {
  Millis longest = 0;
  for (const StreamPlan& stream : plan.streams) longest = std::max(longest, stream.history + stream.length);
  return longest + EdgeOptions().epoch_length;
}

}  // namespace

Millis BrokerFeed::step() {
  const Status status = advance();
  if (status.ok()) return 0;
  trouble_.note(status);
  set_broker(nullptr);
  return kRetryPause;
}

Status BrokerFeed::advance() {
  if (!broker_) RETURN_IF_ERROR(connect());
  if (auto planning = engine_.planning(); planning != provided_for_) {
    RETURN_IF_ERROR(provide_stream(*broker_, planning->plan));
    provided_for_ = std::move(planning);
  }
  if (applied_ >= backlog_end_) {
    has_rebuilt_ = true;
    trouble_.note({});
    RETURN_IF_ERROR(send_notices());
  }
  ASSIGN_OR_RETURN(const std::optional<Broker::StoredFrame> frame, broker_->next_frame(kFrameWait));
  return frame ? take(*frame) : check_for_stall();
}

Status BrokerFeed::connect() {
  ASSIGN_OR_RETURN(std::shared_ptr<Broker> broker, Broker::connect(urls_, security_));
  provided_for_ = engine_.planning();
  RETURN_IF_ERROR(provide_stream(*broker, provided_for_->plan));
  ASSIGN_OR_RETURN(const Broker::Extent extent, broker->extent());
  // Reading a frame twice does no harm, so any doubt that this is the same stream starts it over.
  const bool is_same =
      std::exchange(stream_created_, extent.created) == extent.created && applied_ <= extent.last;
  applied_ = std::max(is_same ? applied_.load() : 0, extent.before_first);
  backlog_end_ = extent.last;
  was_behind_ = false;
  RETURN_IF_ERROR(broker->read_after(applied_));
  set_broker(std::move(broker));
  return {};
}

Status BrokerFeed::provide_stream(Broker& broker, const HubPlan& plan) {
  const Millis needed = max_age_for(plan);
  ASSIGN_OR_RETURN(const Millis kept, broker.provide_stream(needed));
  if (std::exchange(shortfall_, needed - kept) != needed - kept && kept < needed) {
    log_warning(
        "the stream in NATS keeps frames for {}, so a hub that starts lacks what is older; raise its "
        "max_age to {}",
        format_duration(kept), format_duration(needed));
  }
  return {};
}

Status BrokerFeed::take(const Broker::StoredFrame& frame) {
  idle_waits_ = 0;
  was_behind_ = false;
  if (frame.number <= applied_) return {};
  const bool has_waited = frame.number <= backlog_end_;
  auto [edge_id, reply] =
      engine_.receive(frame.bytes, has_waited ? std::optional(frame.stored_at) : std::nullopt);
  if (edge_id.empty()) {
    log_debug("message {} of the stream is skipped: {}", frame.number, reply.message);
  } else if (reply.outcome == Outcome::kSendAgain) {
    return Error{ErrorCode::kUnavailable, reply.message};
  } else if (reply.outcome == Outcome::kApplied) {
    notices_.erase(edge_id);
  } else {
    notices_[edge_id] = std::move(reply);
  }
  applied_ = frame.number;
  return {};
}

// A consumer lives on one node of a cluster, and falls silent when that is lost.
Status BrokerFeed::check_for_stall() {
  if (++idle_waits_ % kIdleWaitsPerCheck != 0) return {};
  ASSIGN_OR_RETURN(const Broker::Extent extent, broker_->extent());
  const bool is_behind = extent.last != applied_;
  if (std::exchange(was_behind_, is_behind) && is_behind)
    return make_error(ErrorCode::kUnavailable, "NATS at {} has stopped delivering", name());
  return {};
}

Status BrokerFeed::send_notices() {
  for (const auto& [edge_id, notice] : std::exchange(notices_, {})) {
    RETURN_IF_ERROR(broker_->notify(edge_id, notice.encode()));
  }
  return {};
}

void BrokerFeed::set_broker(std::shared_ptr<Broker> broker) {
  const std::lock_guard lock(mutex_);
  broker_.swap(broker);
}

bool BrokerFeed::is_current() const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Broker> broker = broker_;
  lock.unlock();
  if (!broker || !has_rebuilt_) return false;
  const Result<Broker::Extent> extent = broker->extent();
  return extent.ok() && applied_ >= extent->last;
}

}  // namespace sketchcar
