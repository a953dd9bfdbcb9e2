#pragma once

#include "tests/precompute/store_rig.h"

// What the targets that load a store ask of it.
namespace sketchcar::testing {

constexpr std::string_view kScenarioOrigin = "no upstream";
constexpr Millis kScenarioEnd = kEpoch + 2 * kHour;

struct StoreScenario {
  Plan plan;
  std::vector<const char*> queries;
};

/// Each is a part of the state, so that inputs stay small. The first four are parts of the saved examples.
const std::vector<StoreScenario>& store_scenarios();
Dataset scenario_samples(Millis first, Millis last);

std::vector<Result<Answer>> ask_scenario(const Store& store, const StoreScenario& scenario);
/// As checked_answer() gives them.
std::vector<std::string> scenario_answers(const Store& store, const StoreScenario& scenario);
bool declines_scenario(const Store& store, const StoreScenario& scenario);
/// Looks up, writes, maintains, merges and asks again, as a process would after loading.
void carry_on(StoreRig& rig, const StoreScenario& scenario);

}  // namespace sketchcar::testing
