#include "sidecar/hub/edge_reads.h"

#include "promql/eval/route.h"
#include "promql/model/allowance.h"

namespace sketchcar {
namespace {

PartPlan at_site(PartPlan part, const Site& site, const Grid& grid) {
  part.expr = site.rewritten(part.expr);
  part.site = site.labels;
  part.length = grid.step;
  part.max_epsilon = 0;
  part.history = 0;
  return part;
}

}  // namespace

void EdgeReads::use_copy(HubEdge& edge, const PartPlan& local, const PartAsk& ask, bool takes_doubted,
                         const UseCopy& use) const {
  if (terms_.lookback) return;  // Streams have the site's own.
  const bool is_alive = edge.is_alive();
  PartPlan released = ask.part;
  released.is_released = true;
  const std::shared_lock lock(edge.copy_mutex);
  for (const PartPlan& part : {local, released}) {
    CopySource source(edge.copy, part, terms_.dialect, is_alive, takes_doubted);
    if (source.has_streams()) use(source, part);
  }
}

std::optional<SketchParams> EdgeReads::pushed_sketch(HubEdge& edge, const Site& site,
                                                     const PartAsk& ask) const {
  std::optional<SketchParams> sketch;
  use_copy(edge, at_site(ask.part, site, ask.grid), ask, /*takes_doubted=*/true,
           [&](CopySource& source, const PartPlan& part) {
             if (!sketch) sketch = source.sketch_of(part, ask.grid);
           });
  return sketch;
}

wire::Call EdgeReads::call_to_get(const std::string& target) {
  wire::Call call;
  call.set_target(target);
  return call;
}

wire::Call EdgeReads::call_to_compute(const PartPlan& local, const PartAsk& ask, const TimeSet& had) const {
  const TimeSet rest = all_steps(ask.grid).without(had);
  const Grid steps = ask.grid.within({rest.ranges().front().first, rest.ranges().back().last});
  wire::Call call;
  local.write(*call.mutable_part());
  // The rest of what was pushed need be no closer than that.
  if (!had.empty() && ask.precision != Precision::kExact)
    call.mutable_part()->set_max_epsilon(ask.part.max_epsilon);
  call.set_start(steps.start);
  call.set_steps(steps.count);
  call.set_lookback(terms_.lookback.value_or(0));
  call.mutable_named_keys()->Assign(ask.named_keys.begin(), ask.named_keys.end());
  return call;
}

HubEdge::Call& EdgeReads::call_for(HubEdge& edge, wire::Call call) {
  HubEdge::CallPtr& made = calls_[{&edge, call.SerializeAsString()}];
  if (made) return *made;
  call.set_timeout(terms_.timeout);
  write_version(terms_.dialect.version, *call.mutable_version());
  made = edge.call(std::move(call), downlink_);
  return *made;
}

Result<const wire::Answer*> EdgeReads::wait_for(HubEdge& edge, wire::Call call, Millis patience) {
  if (const auto found = given_up_.find(&edge); found != given_up_.end()) return found->second;
  Result<const wire::Answer*> answer =
      edge.wait_for(call_for(edge, std::move(call)), patience, terms_.is_overdue);
  if (!answer.ok() && patience >= terms_.timeout / 2) given_up_.emplace(&edge, answer.error());
  return answer;
}

void EdgeReads::start(HubEdge& edge, const Site& site, const PartAsk& ask) {
  if (!edge.is_connected() || given_up_.contains(&edge)) return;
  const PartPlan local = at_site(ask.part, site, ask.grid);
  TimeSet pushed;
  if (!ask.prefers_call)
    use_copy(edge, local, ask, /*takes_doubted=*/false,
             [&](CopySource& source, const PartPlan& part) { pushed.add(source.times_of(part, ask.grid)); });
  if (pushed != all_steps(ask.grid)) call_for(edge, call_to_compute(local, ask, pushed));
}

Status EdgeReads::read_pushed(HubEdge& edge, const PartPlan& local, const PartAsk& ask, bool takes_doubted,
                              PieceJoiner& whole) {
  use_copy(edge, local, ask, takes_doubted, [&](CopySource& source, const PartPlan& part) {
    const TimeSet steps = source.times_of(part, ask.grid).without(whole.steps());
    for (const TimeRange range : steps.ranges()) {
      Result<Piece> piece = source.read_part(part, ask.grid.within(range), ask.precision);
      if (piece.ok() && allowance_.keep(piece->memory_bytes()).ok()) whole.add(*std::move(piece));
    }
  });
  return allowance_.check();
}

Status EdgeReads::read_called(HubEdge& edge, const PartPlan& local, const PartAsk& ask, Millis patience,
                              PieceJoiner& whole) {
  ASSIGN_OR_RETURN(const wire::Answer* const answer,
                   wait_for(edge, call_to_compute(local, ask, whole.steps()), patience));
  PieceCoder coder(local);
  for (const wire::Piece& in : answer->pieces()) {
    ASSIGN_OR_RETURN(Piece piece, coder.decode(in, allowance_));
    if (ask.grid.within(piece.grid.span()) != piece.grid)
      return Error{ErrorCode::kCorrupt, "it answers for other times"};
    whole.add(std::move(piece));
  }
  if (!ask.is_check) {
    notes_.warnings.insert(answer->warnings().begin(), answer->warnings().end());
    notes_.infos.insert(answer->infos().begin(), answer->infos().end());
    notes_.used_upstream |= answer->used_upstream();
  }
  if (answer->error().empty()) return {};
  return Error{answer->is_query_fault() && !ask.is_check ? ErrorCode::kExecution : ErrorCode::kUnavailable,
               answer->error()};
}

Result<EdgeReads::Got> EdgeReads::read(HubEdge& edge, const Site& site, const PartAsk& ask, Millis patience) {
  const PartPlan local = at_site(ask.part, site, ask.grid);
  const TimeSet all = all_steps(ask.grid);
  PieceJoiner whole(ask.grid);
  if (!ask.prefers_call) RETURN_IF_ERROR(read_pushed(edge, local, ask, /*takes_doubted=*/false, whole));
  const Status called = whole.steps() == all ? Status() : read_called(edge, local, ask, patience, whole);
  RETURN_IF_ERROR(allowance_.check());
  if (!called.ok() &&
      (called.error().code == ErrorCode::kExecution || called.error().code == ErrorCode::kTimeout))
    return called.error();
  if (whole.steps() != all) RETURN_IF_ERROR(read_pushed(edge, local, ask, /*takes_doubted=*/true, whole));
  TimeSet steps = whole.steps();
  return Got{std::move(whole).take(), std::move(steps),
             called.ok() ? "its sketches do not fit together" : called.error().message};
}

Result<std::string_view> EdgeReads::get(HubEdge& edge, const std::string& target, Millis patience) {
  ASSIGN_OR_RETURN(const wire::Answer* const answer, wait_for(edge, call_to_get(target), patience));
  if (!answer->error().empty()) return Error{ErrorCode::kUnavailable, answer->error()};
  constexpr std::size_t kBytesPerByte = 16;  // Once it is parsed.
  RETURN_IF_ERROR(allowance_.keep(kBytesPerByte * answer->body().size()));
  return std::string_view(answer->body());
}

}  // namespace sketchcar
