#include "precompute/global/edge_copy.h"

namespace sketchcar {

TimeSet EdgeCopy::final_units(const PartPlan& plan) const {
  const auto found = streams_.find(plan.id());
  return found != streams_.end() ? found->second.final_units().intersection(found->second.sure_units())
                                 : TimeSet();
}

TimeRange EdgeCopy::span() const {
  TimeRange span;
  for (const auto& [id, stream] : streams_) {
    const TimeRange own = stream.span();
    span = {std::min(span.first, own.first), std::max(span.last, own.last)};
  }
  return span;
}

std::size_t EdgeCopy::memory_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [id, stream] : streams_) bytes += sizeof(stream) + stream.memory_bytes();
  return bytes;
}

void EdgeCopy::apply(const Shipment& shipment) {
  for (auto& [id, stream] : streams_) stream.withdraw(outdated_units(stream.plan(), shipment.changes));
  for (const StreamUpdate& update : shipment.updates)
    streams_.try_emplace(update.plan.id(), update.plan).first->second.apply(update);
}

void EdgeCopy::doubt(const std::function<bool(const PartPlan&)>& is_doubted) {
  for (auto& [id, stream] : streams_) {
    if (is_doubted(stream.plan())) stream.doubt();
  }
}

void EdgeCopy::keep_only(const std::function<bool(const PartPlan&)>& is_kept) {
  std::erase_if(streams_, [&](const auto& entry) { return !is_kept(entry.second.plan()); });
}

void EdgeCopy::drop_before(Millis time, bool spares_reach) {
  for (auto& [id, stream] : streams_) {
    const Millis last = stream.span().last;
    stream.drop_before(spares_reach && last >= time ? std::min(time, last - stream.plan().history) : time);
  }
  std::erase_if(streams_, [](const auto& entry) { return entry.second.span().empty(); });
}

}  // namespace sketchcar
