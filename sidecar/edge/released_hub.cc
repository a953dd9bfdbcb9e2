#include "sidecar/edge/released_hub.h"

#include "precompute/files/parse_message.h"

namespace sketchcar {

ReleasedHub::ReleasedHub(const wire::Report& head, Site site, double epsilon, Pusher& pusher, Millis now)
    : site_(std::move(site)), epsilon_(epsilon), pusher_(pusher) {
  head_.set_edge_id(head.edge_id());
  head_.set_instance(head.instance());
  pusher_.clear();
  begin_epoch(now);
}

void ReleasedHub::begin_epoch(Millis now) {
  head_.set_epoch(std::max(head_.epoch() + 1, now));
  writer_.emplace(head_, plan_, site_, epsilon_);
}

std::vector<std::string> ReleasedHub::write(const Shipment& shipment, const StreamProgress& progress,
                                            Millis now) {
  if (now - head_.epoch() >= kLongestEpoch) begin_epoch(now);
  return writer_->write(shipment, progress);
}

Result<bool> ReleasedHub::heed(std::string_view bytes, Millis now) {
  ASSIGN_OR_RETURN(const auto reply, parse_message<frames::Reply>(bytes));
  const auto outcome = static_cast<ReleasedOutcome>(reply.outcome());
  if (outcome == ReleasedOutcome::kSendAgain || outcome == ReleasedOutcome::kRefused)
    return Error{ErrorCode::kUnavailable, reply.message()};
  if (reply.epoch() != head_.epoch()) return false;
  if (outcome == ReleasedOutcome::kApplied) {
    for (const auto& [id, local] : writer_->streams()) {
      for (const frames::Holding& holding : reply.holdings()) {
        if (static_cast<std::uint64_t>(holding.stream_id()) == id)
          pusher_.note_held(local, read_times(holding.final_units()));
      }
    }
    return false;
  }
  if (outcome == ReleasedOutcome::kOtherPlan) {
    ASSIGN_OR_RETURN(plan_, ReleasedPlan::decode(reply.plan()));
    head_.set_plan_id(static_cast<std::int64_t>(ReleasedPlan::id_of(reply.plan())));
  }
  begin_epoch(std::max(now, std::min(reply.least_epoch(), kEndOfTime)));
  pusher_.clear();
  for (const auto& [id, local] : writer_->streams()) pusher_.want(local, TimeSet(kAllTime), kEndOfTime);
  return true;
}

}  // namespace sketchcar
