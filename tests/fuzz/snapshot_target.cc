// The input is the records of a snapshot. One that is refused covers nothing. One that loads can be queried,
// saved again, and written to.

#include "precompute/files/message.h"
#include "precompute/snapshot/schema.h"
#include "precompute/snapshot/snapshot.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

enum Tag : std::uint8_t { kScenario = 1, kHasUpstream, kRecord };

constexpr std::string_view kOrigin = "no upstream";
constexpr Millis kEnd = kEpoch + 2 * kHour;
constexpr AccuracyTarget kTarget{.relative = 0.9, .rank = 0.5, .delta = 0.5};

struct Scenario {
  Plan plan;
  std::vector<const char*> queries;
};

Scenario with_table(const char* text, const SketchParams& sketch) {
  return {{.metrics = {{"drift", 4 * kHour, 10 * kMinute}},
           .tables = {{parsed(text), 5 * kMinute, 3 * kHour, sketch}}},
          {text, "rate(drift[2m])"}};
}

/// Each is a part of the state, so that inputs stay small. The first four are parts of the saved example.
const std::vector<Scenario>& scenarios() {
  const std::vector<Millis> lengths = {5 * kMinute, 20 * kMinute};
  static const std::vector<Scenario> all = {
      {{.metrics = {{"requests", 4 * kHour, 10 * kMinute, PanePlan{lengths, kAllParts}}}},
       {"increase(requests[10m])", "stddev_over_time(requests[22m])", "resets(requests[20m])", "requests"}},
      {{.metrics = {{"level", 4 * kHour, 10 * kMinute, PanePlan{lengths, kAllParts, 0.004}}}},
       {"quantile_over_time(0.9, level[10m])", "quantile_over_time(0.5, level[22m])",
        "avg_over_time(level[7m])"}},
      with_table("sum by (service) (drift)", {}),
      with_table("quantile by (service) (0.5, abs(drift))", {.family = Family::kDDSketch, .alpha = 0.004}),
      with_table("quantile(0.5, drift)", {.family = Family::kKll, .k = 32, .delta = 0.1}),
      with_table("count(count by (pod) (drift))", {.family = Family::kHll, .precision = 7, .delta = 0.1}),
      with_table("sum by (pod) (drift)",
                 {.family = Family::kCountMin, .width = 16, .depth = 2, .delta = 0.2}),
      with_table("topk(1, sum by (pod) (drift))",
                 {.family = Family::kCountSketch, .width = 64, .depth = 3, .heavy_keys = 4, .delta = 0.2})};
  return all;
}

Dataset samples_between(Millis first, Millis last) {
  Dataset data;
  for (const int pod : {1, 2}) {
    for (const char* name : {"requests", "level", "drift"}) {
      auto& samples = data[Labels{{kNameLabel, name}, {"service", "s"}, {"pod", std::to_string(pod)}}];
      for (Millis at = first; at <= last; at += kMinute)
        samples.push_back({at, static_cast<double>(at / kMinute % 7 + 1) * pod * pod});
    }
  }
  return data;
}

std::vector<std::string> answers(const Store& store, const Scenario& scenario) {
  std::vector<std::string> all;
  for (const char* text : scenario.queries) {
    for (const Grid grid : {Grid{kEnd - 15 * kMinute, 5 * kMinute, 3}, Grid{kEnd - 97 * kSecond, 1, 1}}) {
      const Query query{.expr = parsed(text), .grid = grid, .target = kTarget};
      all.push_back(checked_answer(evaluate(query, *store.source({}, {.tolerance = 0.5}), nullptr), kTarget));
    }
  }
  return all;
}

bool run(std::string_view input) {
  const Result<Message> in = Message::parse(input);
  if (!in.ok()) return false;
  const Scenario& scenario =
      scenarios()[static_cast<std::size_t>(in->integer(kScenario)) % scenarios().size()];
  std::string file = file_preamble(schema::kSnapshot);
  for (const std::string_view record : in->all_bytes(kRecord)) append_frame(record, 0, file);
  append_frame("", 0, file);
  const std::string path = fresh_folder() + "/snapshot";
  write_whole(path, file);

  const StoreOptions options{.memory_limit_bytes = 64 << 20,
                             .has_upstream = in->integer(kHasUpstream) % 2 != 0};
  StoreRig rig(scenario.plan, kVersion3, options);
  rig.now = kEnd;
  const bool is_loaded = load_snapshot(rig.store, path, kOrigin).ok();
  const std::vector<std::string> given = answers(rig.store, scenario);
  const bool is_mute = std::ranges::all_of(given, [](const std::string& one) { return one == "declined"; });
  require(is_loaded || is_mute, "a snapshot that is refused covers nothing");

  if (is_loaded && !options.has_upstream) {
    require_ok(save_snapshot(rig.store, path, kOrigin), "what was loaded can be saved");
    StoreRig again(scenario.plan, kVersion3, options);
    again.now = kEnd;
    require_ok(load_snapshot(again.store, path, kOrigin), "what was saved loads");
    require(answers(again.store, scenario) == given, "saving and loading changes no answer");
  }
  static const Dataset later = samples_between(kEnd - 3 * kMinute, kEnd + 7 * kMinute);
  rig.store.maintain();
  rig.now = kEnd + 7 * kMinute;
  rig.write(later, kAllTime);
  rig.store.maintain();
  rig.store.metric_statuses();
  answers(rig.store, scenario);
  return !is_mute;
}

std::string input_of(std::size_t scenario, const std::string& path) {
  MessageWriter input;
  input.integer(kScenario, static_cast<std::int64_t>(scenario)).integer(kHasUpstream, 0);
  for (const std::string& record : records_of(path, schema::kSnapshot)) input.bytes(kRecord, record);
  return input.encoded();
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs = {input_of(1, "tests/precompute/examples/snapshot-1")};
  for (std::size_t scenario = 0; scenario < scenarios().size(); ++scenario) {
    StoreRig rig(scenarios()[scenario].plan);
    rig.stream(samples_between(kEnd - 41 * kMinute, kEnd), {kEnd - 41 * kMinute, kEnd});
    const std::string path = fresh_folder() + "/snapshot";
    require_ok(save_snapshot(rig.store, path, kOrigin), "a seed is saved");
    inputs.push_back(input_of(scenario, path));
  }
  return inputs;
}

}  // namespace

const FuzzTarget kSnapshotTarget{"snapshot", true, run, seeds};

}  // namespace sketchcar::testing
