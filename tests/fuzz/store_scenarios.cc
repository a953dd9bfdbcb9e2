#include "tests/fuzz/store_scenarios.h"

#include "tests/fuzz/support.h"

namespace sketchcar::testing {
namespace {

constexpr AccuracyTarget kTarget{.relative = 0.9, .rank = 0.5, .delta = 0.5};

StoreScenario with_table(const char* text, const SketchParams& sketch) {
  return {{.metrics = {{"drift", 4 * kHour}}, .tables = {{parsed(text), 5 * kMinute, 3 * kHour, sketch}}},
          {text, "rate(drift[2m])"}};
}

}  // namespace

const std::vector<StoreScenario>& store_scenarios() {
  const std::vector<Millis> lengths = {5 * kMinute, 20 * kMinute};
  static const std::vector<StoreScenario> all = {
      {{.metrics = {{"requests", 4 * kHour, PanePlan{lengths, kAllParts}}}},
       {"increase(requests[10m])", "stddev_over_time(requests[22m])", "resets(requests[20m])", "requests"}},
      {{.metrics = {{"level", 4 * kHour, PanePlan{lengths, kAllParts, 0.004}}}},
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

Dataset scenario_samples(Millis first, Millis last) {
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

std::vector<Result<Answer>> ask_scenario(const Store& store, const StoreScenario& scenario) {
  std::vector<Result<Answer>> all;
  for (const char* text : scenario.queries) {
    for (const Grid grid :
         {Grid{kScenarioEnd - 15 * kMinute, 5 * kMinute, 3}, Grid{kScenarioEnd - 97 * kSecond, 1, 1}}) {
      const Query query{.expr = parsed(text), .grid = grid, .target = kTarget};
      all.push_back(evaluate(query, *store.source({}), nullptr));
    }
  }
  return all;
}

std::vector<std::string> scenario_answers(const Store& store, const StoreScenario& scenario) {
  std::vector<std::string> all;
  for (const Result<Answer>& answer : ask_scenario(store, scenario))
    all.push_back(checked_answer(answer, kTarget));
  return all;
}

bool declines_scenario(const Store& store, const StoreScenario& scenario) {
  return std::ranges::none_of(ask_scenario(store, scenario),
                              [](const Result<Answer>& answer) { return answer.ok(); });
}

void carry_on(StoreRig& rig, const StoreScenario& scenario) {
  for (const auto kind : {LookUp::Kind::kLabelNames, LookUp::Kind::kLabelValues, LookUp::Kind::kSeries}) {
    Allowance allowance(SIZE_MAX, nullptr, nullptr);
    const auto found = rig.store.look_up(
        {kind, "pod", {Selector()}, {kScenarioEnd - 3 * kMinute, kScenarioEnd - kMinute}}, allowance);
    require(found.ok() || found.error().code == ErrorCode::kNotCovered, "a look-up is answered or declined");
  }
  static const Dataset later = scenario_samples(kScenarioEnd - 3 * kMinute, kScenarioEnd + 7 * kMinute);
  rig.store.maintain();
  rig.now = kScenarioEnd + 7 * kMinute;
  rig.write(later, kAllTime);
  rig.store.maintain();
  rig.store.compact();
  rig.store.metric_statuses();
  ask_scenario(rig.store, scenario);
}

}  // namespace sketchcar::testing
