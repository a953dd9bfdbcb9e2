#include "precompute/global/pusher.h"

#include <ranges>

#include "precompute/global/part_builder.h"
#include "precompute/global/windows/gate.h"
#include "precompute/global/windows/window_builder.h"
#include "precompute/leaves.h"

namespace sketchcar {
namespace {

constexpr std::ptrdiff_t kBacklogBytesPerCheck = 4 << 20;  // In memory, and far fewer once they are encoded.
/// The newest points go together, since a message costs more than a step of a dashboard does.
constexpr Millis kBatch = kMinute;
constexpr Millis kPresent = 5 * kMinute;

/// Trying again later may help.
bool is_passing(const Error& error) {
  return error.code == ErrorCode::kUnavailable || error.code == ErrorCode::kTimeout ||
         error.code == ErrorCode::kNotCovered;
}

}  // namespace

void Pusher::want(const PartPlan& plan, const TimeSet& missing, Millis expires_at) {
  Stream& stream = streams_[plan.id()];
  stream.plan = plan;
  stream.plan.max_epsilon = std::min(options_.epsilon, plan.max_epsilon);
  stream.due.add(missing);
  stream.expires_at = expires_at;
  stream.watched_until = std::max(stream.watched_until, expires_at);
}

void Pusher::note_held(const PartPlan& plan, const TimeSet& units) {
  if (const auto found = streams_.find(plan.id()); found != streams_.end()) found->second.due.remove(units);
}

Shipment Pusher::check(const Check& check, SiteData& site) {
  std::erase_if(streams_, [&](const auto& entry) { return entry.second.watched_until <= check.now; });
  Shipment shipment;
  room_ = kBacklogBytesPerCheck;
  has_backlog_ = false;
  for (auto& [id, stream] : streams_) {
    for (const auto& change : check.changes) {
      const TimeSet outdated = outdated_units(stream.plan, {change});
      stream.due.add(outdated);
      if (!outdated.empty()) shipment.changes.insert(change);
    }
    if (stream.expires_at <= check.now) continue;
    Millis ready = kEndOfTime;
    StreamProgress slowest{.front = kEndOfTime};
    for (const Leaf& leaf : leaves_of(*stream.plan.expr, stream.plan.length, {})) {
      const StreamProgress progress = site.progress(*leaf.selector);
      ready = std::min(ready, progress.settled + std::min<Millis>(leaf.nearest, 0));
      if (progress.front < slowest.front) slowest = progress;
    }
    if (slowest.front <= kStartOfTime || slowest.front == kEndOfTime) continue;
    // Samples may be there before any time is settled. The open units would then reach back without end.
    if (ready <= kStartOfTime) continue;
    const bool has_open_units = stream.plan.kind != PartKind::kPoints || stream.plan.is_released;
    if (!has_open_units && std::abs(check.now - ready) < kPresent) ready = floor_to(ready, kBatch);
    add_final_units(stream, ready, check, site, shipment);
    if (has_open_units) add_open_units(stream, ready, slowest, site, shipment);
  }
  return shipment;
}

void Pusher::add_final_units(Stream& stream, Millis ready, const Check& check, SiteData& site,
                             Shipment& out) {
  const PartPlan& plan = stream.plan;
  const bool is_points = plan.kind == PartKind::kPoints;
  const TimeRange wanted{ready - std::min(plan.history, options_.buffer), ready};
  const Grid all = Grid::multiples(plan.length, wanted);
  stream.due.remove({kStartOfTime, all.start - 1});
  TimeSet due = stream.due.clipped(wanted);
  if (is_points && !due.empty() && !check.may_ask_upstream)
    due = due.intersection(site.held_times(*plan.expr, all));
  // The newest go whatever they cost, so that one stream's backlog holds up no other's present.
  bool is_newest = true;
  for (const TimeRange range : due.ranges() | std::views::reverse) {
    for (Grid left = all.within(range); left.count > 0; is_newest = false) {
      has_backlog_ |= room_ <= 0 && !is_newest;
      if (room_ <= 0 && !is_newest) return;
      const std::size_t count = is_points ? std::min(left.count, stream.stride) : 1;
      left.count -= count;
      const Grid units = left.slice(left.count, count);
      const Status added = is_points ? add_points(stream, units, std::nullopt, site, out)
                                     : add_window(stream, units.start, std::nullopt, site, out);
      if (added.ok() || !is_passing(added.error())) stream.due.remove(plan.extent_of(units.span()));
      if (!added.ok() && is_points && is_passing(added.error())) return;
    }
  }
}

Status Pusher::add_points(Stream& stream, const Grid& units, std::optional<OpenState> open, SiteData& site,
                          Shipment& out) {
  const PartPlan& plan = stream.plan;
  PartNotes notes;
  ASSIGN_OR_RETURN(Piece piece, build_part(plan, units, {}, site, notes));
  if (!notes.warnings.empty()) return Error{ErrorCode::kUnsupported, "a stream would lose its warnings"};

  constexpr std::size_t kMostSteps = 1000;
  const std::size_t bytes = piece.memory_bytes();
  stream.stride =
      std::clamp<std::size_t>(kBacklogBytesPerCheck * units.count / (4 * bytes + 1), 1, kMostSteps);
  room_ -= static_cast<std::ptrdiff_t>(bytes + sizeof(StreamUpdate));
  out.updates.push_back({plan, std::move(piece), open});
  return {};
}

Status Pusher::add_window(Stream& stream, Millis time, std::optional<OpenState> open, SiteData& site,
                          Shipment& out) {
  const PartPlan& plan = stream.plan;
  ASSIGN_OR_RETURN(WindowCells cells, build_window(plan, time, open ? open->until : time, site));
  const double epsilon = open ? open->epsilon : 0;
  const std::map<Labels, Cell> copies = std::exchange(stream.copies[time], {});
  Piece piece{{time, plan.length, 1}, Matrix(1), {}, plan.sketch};
  for (auto& [labels, cell] : cells) {
    if (epsilon > 0 && is_gated(cell.pane(), plan)) cell.trim_for_gate(plan.parts);
    const auto copy = copies.find(labels);
    if (copy != copies.end() && !must_send(copy->second, cell, plan, epsilon)) cell = copy->second;
    piece.cells.push_back({labels, {cell.stored(plan)}});
    if (open) stream.copies[time].emplace(labels, std::move(cell));
  }
  room_ -= static_cast<std::ptrdiff_t>(piece.memory_bytes() + sizeof(StreamUpdate));
  out.updates.push_back({plan, std::move(piece), open});
  return {};
}

void Pusher::add_open_units(Stream& stream, Millis ready, const StreamProgress& progress, SiteData& site,
                            Shipment& out) {
  const PartPlan& plan = stream.plan;
  stream.copies.erase(stream.copies.begin(), stream.copies.upper_bound(ready));
  OpenState state{progress.front, progress.highest, progress.answerable};
  if (plan.kind == PartKind::kPoints) {
    const Grid units = Grid::multiples(plan.length, {ready + 1, state.until});
    if (units.count > 0)
      static_cast<void>(add_points(stream, units, state, site, out));  // The next check tries again.
    return;
  }
  if (plan.sketch.family == Family::kKll) return;  // It could only be sent whole.
  const Grid units = Grid::multiples(plan.length, {ready + 1, ceil_to(state.until, plan.length)});
  for (std::size_t unit = 0; unit < units.count; ++unit) {
    const bool is_gated = units.at(unit) > state.front && plan.kind != PartKind::kSketchWindows;
    state.epsilon = is_gated ? plan.max_epsilon : 0;
    // A write during the build may have brought later samples.
    if (add_window(stream, units.at(unit), state, site, out).ok())
      out.updates.back().open->highest =
          site.progress(*leaves_of(*plan.expr, plan.length, {})[0].selector).highest;
  }
}

}  // namespace sketchcar
