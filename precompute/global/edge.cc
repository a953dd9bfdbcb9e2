#include "precompute/global/edge.h"

#include <deque>

#include "precompute/global/outbound_stream.h"

namespace sketchcar {
namespace {

constexpr std::ptrdiff_t kBacklogBytesPerBatch = 1 << 20;

/// Changes whenever a check might find something new.
struct StoreMark {
  std::uint64_t writes = 0;
  std::uint64_t repairs = 0;
  friend bool operator==(StoreMark, StoreMark) = default;
};

StoreMark mark_of(const Catalog& catalog) { return {catalog.batches, catalog.repairs}; }

}  // namespace

struct Edge::Parts {
  Catalog& catalog;
  const EdgeOptions options;
  std::optional<HubPlan> plan;
  std::map<std::string, std::string> external_labels;
  std::vector<OutboundStream> streams;
  std::vector<OriginLog> origins;  // Of each stream, in this epoch.

  std::deque<std::string> frames;  // The rest of the batch under way.
  Millis epoch_began = 0;
  Millis checked_clock = kStartOfTime;
  Millis checked_front = kStartOfTime;
  bool is_due = true;  // Whatever the time.
  StoreMark checked;

  mutable std::mutex mutex;  // Guards the rest against status(); only the owner writes them.
  Status status;             // Its position is that of the last frame acknowledged.
  std::optional<StoreMark> delivered;

  std::optional<Check> begin_check();
  void run_check(Check check);
};

std::optional<Check> Edge::Parts::begin_check() {
  const Millis now = options.clock();
  const std::lock_guard lock(catalog.mutex);
  const StreamTracker& stream = catalog.stream;
  const Millis front = stream.watermark();
  if (!is_due && front - checked_front < options.interval &&
      std::abs(now - checked_clock) < options.interval) {
    return std::nullopt;
  }
  checked = mark_of(catalog);
  checked_clock = now;
  checked_front = front;
  if (!stream.has_begun()) return Check{};
  return Check{.times = {front, std::max(front, stream.position().highest), stream.answerable_until()},
               .settled_until = stream.settled_until(),
               .bytes_left = kBacklogBytesPerBatch};
}

void Edge::Parts::run_check(Check check) {
  Batch batch{.times = check.times};
  const bool is_first = status.position.sequence == 0;
  for (const auto& [name, value] : external_labels) {
    if (is_first) batch.external_labels.push_back(name);
  }
  Dialect dialect = catalog.current_plan()->dialect;
  if (plan) dialect.version = plan->version;
  if (is_first) origins.clear();
  for (std::size_t slot = 0; slot < streams.size(); ++slot) {
    OutboundStream& stream = streams[slot];
    if (is_first) {
      batch.slots.push_back(stream.slot());
      origins.emplace_back(stream.plan(), external_labels);
    }
    const UnitInputs inputs{catalog, stream.plan(), external_labels, dialect, origins[slot]};
    const auto builder =
        (stream.plan().kind == StreamKind::kPoints ? make_point_builder : make_window_builder)(inputs);
    BatchSection section = stream.check(*builder, check);
    section.slot = slot;
    section.origins = origins[slot].take_new();
    if (!section.empty()) batch.sections.push_back(std::move(section));
  }
  is_due = check.has_backlog;
  {
    // A write that the check saw in part may have brought later samples than were known when it began.
    const std::lock_guard no_writes(catalog.writes);
    const std::lock_guard lock(catalog.mutex);
    batch.times.highest = std::max(batch.times.highest, catalog.stream.position().highest);
  }

  const std::string payload = batch.encode();
  Frame frame{.edge_id = options.id, .position = status.position, .plan_id = status.plan_id};
  for (std::size_t at = 0; at < payload.size(); at += options.max_frame_bytes) {
    ++frame.position.sequence;
    frame.payload = payload.substr(at, options.max_frame_bytes);
    frame.role =
        at + frame.payload.size() < payload.size() ? Frame::Role::kMoreFollows : Frame::Role::kEndsBatch;
    frames.push_back(frame.encode());
  }
  const std::lock_guard lock(mutex);
  ++status.checks;
}

Edge::Edge(Store& store, EdgeOptions options) : parts_(new Parts{store.catalog(), std::move(options)}) {
  parts_->status.position = {parts_->options.instance, parts_->epoch_began = parts_->options.clock(), 0};
}

Edge::~Edge() {
  for (OutboundStream& stream : parts_->streams) stream.restart();
}

void Edge::follow(HubPlan plan, std::map<std::string, std::string> external_labels) {
  resync();
  std::vector<OutboundStream> streams;
  streams.reserve(plan.streams.size());
  for (const StreamPlan& stream : plan.streams)
    streams.emplace_back(parts_->catalog, stream, parts_->options.epsilon);
  parts_->streams = std::move(streams);
  parts_->external_labels = std::move(external_labels);
  const std::lock_guard lock(parts_->mutex);
  parts_->status.plan_id = plan.id();
  parts_->plan = std::move(plan);
}

const std::string* Edge::next_frame() {
  Parts& parts = *parts_;
  if (parts.frames.empty()) {
    if (parts.options.clock() - parts.epoch_began >= parts.options.epoch_length) resync();
    if (const std::optional<Check> check = parts.begin_check()) parts.run_check(*check);
  }
  return parts.frames.empty() ? nullptr : &parts.frames.front();
}

void Edge::take_reply(const FrameReply& reply) {
  const FramePosition position = parts_->status.position;
  if (reply.epoch != position.epoch) return;
  if (reply.outcome == FrameReply::Outcome::kResync) resync(reply.least_epoch);
  if (reply.outcome != FrameReply::Outcome::kApplied) return;
  if (reply.sequence == position.sequence + 1) acknowledge();
  // Through a broker, these come after the frame was acknowledged.
  bool lacks_units = false;
  for (OutboundStream& stream : parts_->streams) {
    if (const auto held = reply.holdings.find(stream.slot().stream); held != reply.holdings.end()) {
      lacks_units |= stream.reconcile(held->second);
    }
  }
  if (!lacks_units) return;
  parts_->is_due = true;
  const std::lock_guard lock(parts_->mutex);
  parts_->delivered.reset();
}

void Edge::acknowledge() {
  Parts& parts = *parts_;
  if (parts.frames.empty()) return;
  parts.frames.pop_front();
  if (parts.frames.empty()) {
    for (OutboundStream& stream : parts.streams) stream.acknowledge();
  }
  const std::lock_guard lock(parts.mutex);
  ++parts.status.position.sequence;
  parts.delivered =
      parts.frames.empty() && !parts.is_due && parts.plan ? std::optional(parts.checked) : std::nullopt;
}

void Edge::resync(std::int64_t least_epoch) {
  Parts& parts = *parts_;
  parts.frames.clear();
  for (OutboundStream& stream : parts.streams) stream.restart();
  parts.is_due = true;
  parts.epoch_began = parts.options.clock();
  const std::lock_guard lock(parts.mutex);
  FramePosition& position = parts.status.position;
  position.epoch = std::max({position.epoch + 1, least_epoch, parts.epoch_began});
  position.sequence = 0;
  ++parts.status.resyncs;
  parts.delivered.reset();
}

Edge::Status Edge::status() const {
  std::unique_lock catalog_lock(parts_->catalog.mutex);
  const StoreMark mark = mark_of(parts_->catalog);
  catalog_lock.unlock();
  const std::lock_guard lock(parts_->mutex);
  Status status = parts_->status;
  status.is_settled = parts_->delivered == mark;
  return status;
}

}  // namespace sketchcar
