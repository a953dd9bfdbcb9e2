// The input is what an edge sends to its hub, or what a hub asks of its edge.

#include "precompute/files/parse_message.h"
#include "precompute/global/part_builder.h"
#include "precompute/global/released/writer.h"
#include "promql/model/allowance.h"
#include "sidecar/hub/hub_planning.h"
#include "tests/fuzz/frames_input.pb.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kNow = kEpoch + 13 * kMinute;

WorldOptions asking(std::vector<std::string> queries, std::optional<Family> family = std::nullopt) {
  return {.queries = std::move(queries),
          .query = {{.relative = 0.5, .rank = 0.2, .delta = 0.1}, kWindow, kWindow, family}};
}

/// Between them, these have each kind of stream.
const std::vector<WorldOptions>& scenarios() {
  static const std::vector<WorldOptions> all = {
      asking({"sum(sum_over_time(level[10m]))", "quantile_over_time(0.5, level[10m])", "sum(level)"}),
      asking({"increase(level[10m])", "stddev(level)", "avg by (service) (level)"}),
      asking({"quantile(0.5, level)", "quantile_over_time(0.5, level[10m])"}, Family::kKll),
      asking({"topk(1, sum by (pod) (level))", "count(count by (pod) (level))", "quantile(0.5, level)"}),
      asking({"count(count by (pod) (level) and count by (pod) (level > 3))",
              "topk(1, count by (service) (count by (service, pod) (level)))"})};
  return all;
}

/// Enough series for the smallest sketches to be sent.
Dataset share(int series) {
  return made_of(series, 13 * kMinute, [](int one, int scrape) {
    return scrape % 12 == 0 ? 1e4 / (one + 1) + scrape : absent_value();
  });
}

std::vector<std::string> answers(const World& world) {
  std::vector<std::string> all;
  for (const std::string& text : world.options.queries) {
    Result<Answer> answer = world.ask(text, {kEpoch + kWindow, kWindow, 1});
    if (answer.ok()) answer->warnings.clear();  // They tell when each edge was last heard.
    all.push_back(checked_answer(answer, world.options.query.target));
  }
  return all;
}

/// Returns whether the hub answers its first query.
bool check_hub(const FramesInput& in, World& world) {
  wire::Report report = world.edges[0].hello();
  report.clear_hello();
  report.set_epoch(1);
  for (const std::string& frame : in.frames()) {
    report.set_sequence(report.sequence() + 1);
    report.set_payload(zstd_of(frame));
    world.deliver(report);
  }
  frames::Frame released;
  released.set_edge_id(report.edge_id());
  released.set_epoch(1);
  released.set_plan_id(1);
  for (const std::string& batch : in.released_batches()) {
    released.set_sequence(released.sequence() + 1);
    released.set_payload(zstd_of(batch));
    world.hub->reception.take_released(seal_frame(released), /*is_awaited=*/false);
  }
  world.edges[0].is_reachable = false;
  world.restart_hub();
  const std::vector<std::string> given = answers(world);
  world.restart_hub();
  require(answers(world) == given, "a hub answers the same from its checkpoint");
  return given.front() != "declined";
}

bool check_call(std::string_view bytes, SimulatedEdge& edge) {
  const Result<wire::Call> call = parse_message<wire::Call>(bytes);
  const Result<PartPlan> plan = call.ok() ? PartPlan::read(call->part(), {}) : call.error();
  wire::Answer answer;
  if (!plan.ok() || call->steps() > 100 || !answer_call(*plan, *call, edge, answer).ok()) return false;
  Allowance allowance(kMostMessageBytes, {}, nullptr);
  require_ok(PieceCoder(*plan).decode(answer.pieces(0), allowance), "a hub reads what its edge answers");
  return true;
}

bool check_released_plan(std::string_view bytes, SimulatedEdge& edge) {
  const Result<ReleasedPlan> plan = ReleasedPlan::decode(bytes);
  if (!plan.ok()) return false;
  ReleasedWriter writer({}, *plan, edge.site, 0.05);
  Pusher pusher({.epsilon = 0.05, .buffer = kHour});
  for (const auto& [id, local] : writer.streams()) {
    if (local.length >= kMinute) pusher.want(local, TimeSet(kAllTime), kEndOfTime);  // Others are only slow.
  }
  for (const std::string& frame : writer.write(pusher.check({kNow}, edge), edge.rig.store.progress()))
    require_ok(open_frame(frame), "a released frame is sealed");
  return true;
}

bool run(std::string_view input) {
  const auto in = parse_message<FramesInput>(input);
  if (!in.ok()) return false;
  World world({share(2)}, scenarios()[static_cast<std::size_t>(in->scenario()) % scenarios().size()]);
  world.write_until(kNow);
  if (in->has_call()) return check_call(in->call(), world.edges[0]);
  return in->has_released_plan() ? check_released_plan(in->released_plan(), world.edges[0])
                                 : check_hub(*in, world);
}

std::vector<std::string> seeds() {
  std::vector<FramesInput> inputs(2);
  inputs[0].set_released_plan(read_whole("tests/hub/examples/hub-plan-1"));
  inputs[1].add_released_batches(
      *decompressed(open_frame(read_whole("tests/hub/examples/frame-1"))->payload()));
  for (std::size_t scenario = 0; scenario < scenarios().size(); ++scenario) {
    World world({share(scenario < 2 ? 2 : 700)}, scenarios()[scenario]);
    FramesInput& for_hub = inputs.emplace_back();
    for_hub.set_scenario(static_cast<std::int64_t>(scenario));
    world.carry = [&](const wire::Report& frame) { for_hub.add_frames(*decompressed(frame.payload())); };
    world.run_until(kNow, 12 * kMinute);
    wire::Call call;
    PartPlan part = world.hub->planning.current()->plan.queries[0].split.parts[0].plan;
    part.length = kMinute;
    part.write(*call.mutable_part());
    call.set_start(kEpoch + kWindow);
    call.set_steps(2);
    inputs.emplace_back().set_call(call.SerializeAsString());
  }
  std::vector<std::string> encoded(inputs.size());
  std::ranges::transform(inputs, encoded.begin(),
                         [](const FramesInput& one) { return one.SerializeAsString(); });
  return encoded;
}

}  // namespace

const FuzzTarget kFramesTarget{"frames", true, run, seeds};

}  // namespace sketchcar::testing
