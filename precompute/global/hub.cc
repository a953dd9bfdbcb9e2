#include "precompute/global/hub.h"

#include <shared_mutex>

#include "precompute/global/hub_receiver.h"
#include "precompute/global/hub_source.h"
#include "precompute/leaves.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

/// Requires both of the hub's locks.
void retain(HubState& hub) {
  // Sample time, so that a replay gives the same state, but no later than the clock, so that no edge's
  // future samples age the others' units early.
  Millis now = kStartOfTime;
  for (const auto& [id, edge] : hub.edges) now = std::max(now, edge.copy.times().front);
  now = std::min(now, hub.options.clock());
  hub.memory_bytes = 0;
  for (auto& [id, edge] : hub.edges) {
    edge.copy.retain(hub.streams, now);
    hub.memory_bytes += edge.copy.memory_bytes();
  }
}

/// The shortest windows in which the hub holds the metric of `selector`.
std::optional<Millis> window_of(const HubState& hub, const Selector& selector) {
  std::optional<Millis> shortest;
  for (const auto& [id, stream] : hub.streams) {
    if (stream.kind == StreamKind::kPoints) continue;
    if (leaves_of(*stream.expr, stream.length, {}).front().selector->metric_names() ==
        selector.metric_names()) {
      shortest = std::min(stream.length, shortest.value_or(kEndOfTime));
    }
  }
  return shortest;
}

/// Edges evaluate instant selectors before any query is asked, so a query cannot choose their lookback.
Status check_lookback(const Query& query) {
  if (query.dialect.lookback == Dialect().lookback) return {};
  for (const Leaf& leaf : leaves_of(*query.expr, query.grid.step, query.dialect)) {
    if (leaf.function == nullptr || !leaf.function->reads_stale_markers) continue;
    return Error{ErrorCode::kUnsupported,
                 "edges read instant selectors with their own lookback; leave out lookback_delta"};
  }
  return {};
}

}  // namespace

Hub::Hub(HubOptions options) : state_(std::make_unique<HubState>(std::move(options))) { set_plan({}); }
Hub::~Hub() = default;

void Hub::set_plan(const HubPlan& plan, const std::optional<std::set<std::uint64_t>>& share) {
  const std::lock_guard writer(state_->writer_mutex);
  const std::lock_guard lock(state_->mutex);
  state_->plan_id = plan.id();
  state_->encoded_plan = plan.encode();
  state_->streams.clear();
  for (const StreamPlan& stream : plan.streams) {
    if (!share || share->contains(stream.id())) state_->streams.emplace(stream.id(), stream);
  }
  state_->matcher = StreamMatcher(state_->streams);
  state_->version = plan.version;
  retain(*state_);
}

FrameReply Hub::receive(std::string_view bytes, Route route, const Persist& persist,
                        std::optional<Millis> came_at) {
  const std::lock_guard writer(state_->writer_mutex);
  const Millis now = state_->options.clock();
  return receive_frame(*state_, bytes, route, persist, std::min(now, came_at.value_or(now)));
}

Status Hub::checkpoint(const Persist& write, const std::function<Status()>& finish) {
  const std::lock_guard writer(state_->writer_mutex);
  for (const auto& [id, edge] : state_->edges) {
    if (edge.applied.sequence > 0) {
      const std::string payload = edge.copy.as_batch(state_->streams).encode();
      RETURN_IF_ERROR(
          write(Frame{id, edge.applied, state_->plan_id, Frame::Role::kCheckpoint, payload}.encode()));
    }
    for (const Frame& frame : edge.pending) RETURN_IF_ERROR(write(frame.encode()));
  }
  return finish();
}

void Hub::maintain() {
  const std::lock_guard writer(state_->writer_mutex);
  const std::lock_guard lock(state_->mutex);
  retain(*state_);
}

Result<Answer> Hub::evaluate(const Query& query) const {
  RETURN_IF_ERROR(check_lookback(query));
  const std::shared_lock lock(state_->mutex);
  HubSource source(*state_, query.dialect);
  Result<Answer> answer = sketchcar::evaluate(query, source, nullptr);
  if (!answer.ok()) {
    const ErrorCode code = answer.error().code;
    const bool is_for_want_of_state = code == ErrorCode::kNotCovered || code == ErrorCode::kInexact;
    return is_for_want_of_state ? source.refusal().value_or(answer.error()) : answer.error();
  }
  for (const std::string& sentence : source.missing_edges().sentences()) {
    answer->warnings.push_back("Sketchcar: " + sentence);
  }
  return answer;
}

std::pair<ExprPtr, std::string> Hub::from_boundary(const ExprPtr& expr, Millis time) const {
  const std::shared_lock lock(state_->mutex);
  std::set<std::string> moves;
  ExprPtr moved = with_ranges(expr, [&](const RangeSelector& range) {
    const std::optional<Millis> window = window_of(*state_, range.selector);
    if (!window || range.shift.anchor != TimeShift::Anchor::kNone) return range.range;
    const Millis end = time - range.shift.offset;
    const Millis start = std::min(ceil_to(end - range.range, *window), floor_to(end - 1, *window));
    // Before Prometheus 3 a range includes its start, which belongs to the window before.
    const Millis closed_start = Dialect{state_->version}.reach(*window) + 1 - *window;
    const Millis length = std::max<Millis>(1, end - start - closed_start);
    if (length != range.range) {
      moves.insert(fmt::format("[{}] starts at the window boundary {} and so covers {}",
                               format_duration(range.range), format_rfc3339(start),
                               format_duration(end - start)));
    }
    return length;
  });
  std::string words;
  for (const std::string& move : moves) words += (words.empty() ? "Sketchcar: as requested, " : "; ") + move;
  return {moves.empty() ? expr : moved, words.empty() ? words : words + "."};
}

std::vector<EdgeStatus> Hub::edge_statuses() const {
  const std::shared_lock lock(state_->mutex);
  std::vector<EdgeStatus> statuses;
  for (const auto& [id, edge] : state_->edges) {
    const Millis front = edge.copy.times().front;
    statuses.push_back({id, edge.heard_at, state_->is_alive(edge),
                        front > kStartOfTime ? std::optional(front) : std::nullopt, edge.received(),
                        edge.copy.memory_bytes()});
  }
  return statuses;
}

HubProfiles Hub::profiles() const {
  const std::shared_lock lock(state_->mutex);
  HubProfiles profiles;
  for (const auto& [stream_id, stream] : state_->streams) {
    std::optional<StreamProfile> all;
    for (const auto& [id, edge] : state_->edges) {
      const StreamCopy* copy = edge.copy.find(stream_id);
      if (copy == nullptr || !copy->profile) continue;
      const StreamProfile& one = *copy->profile;
      all = all ? StreamProfile{all->groups + one.groups, all->l1 + one.l1, all->l2 + one.l2,
                                std::min(all->smallest, one.smallest)}
                : one;
    }
    if (all) profiles[stream.subject()] = *all;
  }
  return profiles;
}

}  // namespace sketchcar
