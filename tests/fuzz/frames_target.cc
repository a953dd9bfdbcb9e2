// The input is what edges send to a hub, with each batch uncompressed, or what a hub sends back.

#include <zstd.h>

#include "precompute/files/parse_message.h"
#include "tests/fuzz/frames_input.pb.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

using Outcome = FrameReply::Outcome;
constexpr Millis kNow = kEpoch + 13 * kMinute;

FleetOptions asking(std::vector<std::string> queries, std::optional<Family> family = std::nullopt) {
  FleetOptions options{.queries = std::move(queries), .hints = {.l1 = 10, .l2 = 5, .smallest = 5}};
  options.query = {{.relative = 0.5, .rank = 0.2, .delta = 0.1}, 5 * kMinute, kWindow, family};
  return options;
}

/// Between them, these have each kind of stream and each sketch.
const std::vector<FleetOptions>& scenarios() {
  static const std::vector<FleetOptions> all = {
      asking({"sum(sum_over_time(level[10m]))", "avg by (service) (level)"}),
      asking({"increase(level[10m])", "stddev_over_time(level[10m])", "changes(level[10m])"}),
      asking({"quantile_over_time(0.5, level[10m])", "quantile(0.5, level)"}, Family::kDDSketch),
      asking({"quantile_over_time(0.5, level[10m])", "quantile(0.5, level)"}, Family::kKll),
      asking({"sum by (pod) (sum_over_time(level[10m]))"}, Family::kCountMin),
      asking({"topk(1, sum by (pod) (sum_over_time(level[10m])))"}, Family::kCountSketch),
      asking({"count(count by (pod) (count_over_time(level[10m])))"}, Family::kHll)};
  return all;
}

const HubPlan& plan_of(std::size_t scenario) {
  static std::map<std::size_t, HubPlan> plans;
  if (!plans.contains(scenario)) plans[scenario] = Fleet({}, scenarios()[scenario]).planning.plan;
  return plans[scenario];
}

class Receiver {
 public:
  explicit Receiver(std::size_t scenario) : scenario_(scenario) { hub_.set_plan(plan_of(scenario)); }

  bool take_bytes(const std::string& frame, Hub::Route route) {
    const std::vector<std::string> before = checkpoint();
    bool is_stored = false;
    const FrameReply reply = hub_.receive(frame, route, [&](std::string_view) {
      is_stored = true;
      return Status();
    });
    require_ok(FrameReply::decode(reply.encode()), "an edge can read the reply");
    require(reply.outcome == Outcome::kApplied || !reply.message.empty(), "a refusal gives a reason");
    require(is_stored || checkpoint() == before, "a frame that is not stored changes nothing");
    return is_stored;
  }

  bool take_frame(const PlainFrame& in) {
    const std::string payload = zstd_of(in.batch());
    const auto route = static_cast<Hub::Route>(static_cast<std::uint64_t>(in.route()) % 3);
    const auto role = static_cast<Frame::Role>(in.role() & 3);
    const std::size_t cut = static_cast<std::size_t>(in.cut()) % payload.size();
    Frame frame{in.edge_id(),
                {in.instance(), in.epoch(), in.sequence()},
                plan_of(scenario_).id(),
                Frame::Role::kMoreFollows,
                payload.substr(0, cut)};
    if (cut > 0 && take_bytes(frame.encode(), route)) ++frame.position.sequence;
    frame.role = role;
    frame.payload = payload.substr(cut);
    return take_bytes(frame.encode(), route);
  }

  /// Returns whether the hub answers its first query.
  bool check_restart() {
    hub_.maintain();
    Receiver restarted(scenario_);
    for (const std::string& frame : checkpoint()) {
      const FrameReply reply = restarted.hub_.receive(frame, Hub::Route::kOwnLog);
      require(reply.outcome == Outcome::kApplied, "a hub takes its own checkpoint", reply.message);
    }
    const std::vector<std::string> given = answers();
    require(restarted.answers() == given, "a hub answers the same after a restart");
    return given.front() != "declined";
  }

 private:
  std::vector<std::string> checkpoint() {
    std::vector<std::string> frames;
    const auto keep = [&](std::string_view frame) {
      frames.emplace_back(frame);
      return Status();
    };
    require_ok(hub_.checkpoint(keep, [] { return Status(); }), "a checkpoint succeeds");
    return frames;
  }

  std::vector<std::string> answers() const {
    const FleetOptions& options = scenarios()[scenario_];
    std::vector<std::string> all;
    for (const std::string& text : options.queries) {
      const ExprPtr expr = parsed(text);
      const Query whole{.expr = expr, .grid = {kEpoch + kWindow, kWindow, 1}, .target = options.query.target};
      const Query so_far{
          .expr = hub_.from_boundary(expr, kNow).first, .grid = {kNow, 1, 1}, .target = whole.target};
      for (const Query& query : {whole, so_far}) {
        Result<Answer> answer = hub_.evaluate(query);
        if (answer.ok()) answer->warnings.clear();  // They tell when each edge was last heard.
        all.push_back(checked_answer(answer, query.target));
      }
    }
    return all;
  }

  std::size_t scenario_;
  // Every edge counts as dead, as it does after a restart.
  Hub hub_{
      {.edges = {"e0", "e1"}, .silence_limit = -1, .max_batch_bytes = 1 << 20, .clock = [] { return kNow; }}};
};

Dataset small_share() {
  return made_of(2, 13 * kMinute, [](int series, int scrape) {
    return scrape % 6 == 0 ? 1.5 * series + scrape % 50 : absent_value();
  });
}

/// An edge follows any plan that decodes, takes any reply, and sends what a hub with that plan accepts.
bool check_edge(std::string_view encoded_plan, std::string_view encoded_reply) {
  const Result<HubPlan> plan = HubPlan::decode(encoded_plan);
  if (!plan.ok()) return false;
  const Result<HubPlan> again = HubPlan::decode(plan->encode());
  require(again.ok() && again->id() == plan->id(), "a plan reads back");
  static const Dataset data = small_share();
  Plan kept = samples_only_plan();
  add_streams(kept, *plan, kHour, kVersion3);
  StoreRig rig(kept, kVersion3, {.ingest = {.silence_limit = kHour}});
  rig.now = kNow;
  rig.write(data, kAllTime);
  Edge edge(rig.store, {.id = "e0", .epsilon = 0.05, .clock = [] { return kNow; }});
  edge.follow(*plan, {{"cluster", "e0"}});
  Hub hub({.edges = {"e0"}, .clock = [] { return kNow; }});
  hub.set_plan(*plan);
  const FrameReply reply = hub.receive(*edge.next_frame(), Hub::Route::kDirect);
  require(reply.outcome == Outcome::kApplied, "a hub takes what its edge sends", reply.message);
  if (const Result<FrameReply> other = FrameReply::decode(encoded_reply); other.ok()) edge.take_reply(*other);
  edge.next_frame();
  return true;
}

bool run(std::string_view input) {
  const auto in = parse_message<FramesInput>(input);
  if (!in.ok()) return false;
  if (in->has_plan()) return check_edge(in->plan(), in->reply());
  Receiver receiver(static_cast<std::size_t>(in->scenario()) % scenarios().size());
  bool is_accepted = true;
  for (const std::string& frame : in->encoded_frames())
    is_accepted &= receiver.take_bytes(frame, Hub::Route::kBroker);
  for (const PlainFrame& frame : in->frames()) is_accepted &= receiver.take_frame(frame);
  return receiver.check_restart() && is_accepted;
}

PlainFrame spelled_out(const Frame& frame) {
  std::string batch(ZSTD_getFrameContentSize(frame.payload.data(), frame.payload.size()), '\0');
  ZSTD_decompress(batch.data(), batch.size(), frame.payload.data(), frame.payload.size());
  PlainFrame out;
  out.set_edge_id(frame.edge_id);
  out.set_instance(frame.position.instance);
  out.set_epoch(frame.position.epoch);
  out.set_sequence(frame.position.sequence);
  out.set_role(0);  // These three are written so that there is something to mutate.
  out.set_route(0);
  out.set_cut(0);
  out.set_batch(batch);
  return out;
}

std::vector<std::string> seeds() {
  const std::string examples = "tests/optimizer/examples/";
  FramesInput for_edge;
  for_edge.set_plan(read_whole(examples + "hub-plan-1"));
  FramesInput for_hub;
  for_hub.add_encoded_frames(read_whole(examples + "frame-1"));
  std::vector<std::string> inputs = {for_edge.SerializeAsString(), for_hub.SerializeAsString()};
  for (std::size_t scenario = 0; scenario < scenarios().size(); ++scenario) {
    Fleet fleet({small_share(), small_share()}, scenarios()[scenario]);
    for (const Millis time : {kNow - kMinute, kNow}) {
      fleet.write_until(time);
      fleet.exchange();
    }
    for_hub.Clear();
    for_hub.set_scenario(static_cast<std::int64_t>(scenario));
    for (const Site& site : fleet.sites) {
      for (const std::string& bytes : site.sent) {
        const Frame frame = *Frame::decode(bytes);
        if (frame.plan_id != 0) *for_hub.add_frames() = spelled_out(frame);
      }
    }
    inputs.push_back(for_hub.SerializeAsString());
    const HubPlan& plan = fleet.planning.plan;
    const FrameReply reply{
        .epoch = kNow + 1, .sequence = 1, .holdings = {{plan.streams.front().id(), TimeSet({kEpoch, kNow})}}};
    for_edge.set_plan(plan.encode());
    for_edge.set_reply(reply.encode());
    inputs.push_back(for_edge.SerializeAsString());
  }
  return inputs;
}

}  // namespace

const FuzzTarget kFramesTarget{"frames", true, run, seeds};

}  // namespace sketchcar::testing
