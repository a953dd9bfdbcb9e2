#include "sidecar/hub/broker_feed.h"

#include <algorithm>

#include "precompute/files/parse_message.h"
#include "promql/model/time_text.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr Millis kFrameWait = 200;
constexpr int kIdleWaitsPerCheck = 5;
constexpr Millis kRetryPause = 500;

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
  if (applied_ >= backlog_end_) {
    has_rebuilt_ = true;
    trouble_.note({});
    RETURN_IF_ERROR(send_notices());
  }
  if (Caller::Steady::now() - provided_at_ > std::chrono::minutes(1))
    RETURN_IF_ERROR(provide_stream(*broker_));
  ASSIGN_OR_RETURN(const std::optional<Broker::StoredFrame> frame, broker_->next_frame(kFrameWait));
  if (!frame) return check_for_stall();
  take(*frame);
  return {};
}

Status BrokerFeed::connect() {
  ASSIGN_OR_RETURN(std::shared_ptr<Broker> broker, Broker::connect(link_));
  RETURN_IF_ERROR(provide_stream(*broker));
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

Status BrokerFeed::provide_stream(Broker& broker) {
  provided_at_ = Caller::Steady::now();
  const Millis needed = max_age_;
  ASSIGN_OR_RETURN(const Millis kept, broker.provide_stream(needed));
  if (std::exchange(shortfall_, needed - kept) != needed - kept && kept < needed) {
    log_warning(
        "the stream in NATS keeps frames for {}, so a hub that starts lacks what is older; raise its "
        "max_age to {}",
        format_duration(kept), format_duration(needed));
  }
  return {};
}

void BrokerFeed::take(const Broker::StoredFrame& frame) {
  idle_waits_ = 0;
  was_behind_ = false;
  if (frame.number <= applied_) return;
  const std::optional<Millis> stored_at =
      frame.number <= backlog_end_ ? std::optional(frame.stored_at) : std::nullopt;
  if (is_released_frame(frame.bytes)) {
    auto [edge_id, reply] = reception_.take_released(frame.bytes, /*is_awaited=*/false, stored_at);
    notices_.erase(edge_id);
    if (!edge_id.empty() && reply.outcome() != static_cast<int>(ReleasedOutcome::kApplied))
      notices_[edge_id] = std::move(reply);
  } else {
    const Result<wire::Report> report = parse_message<wire::Report>(frame.bytes);
    const Status taken =
        report.ok() ? reception_.take(*report, frame.bytes.size(), stored_at) : report.error();
    if (!taken.ok())
      log_debug("message {} of the stream is skipped: {}", frame.number, taken.error().message);
  }
  applied_ = frame.number;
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
    RETURN_IF_ERROR(broker_->send(subject_for(kNoticesPrefix, edge_id), notice.SerializeAsString()));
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
