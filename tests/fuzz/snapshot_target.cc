// The input is the records of a released snapshot. One that is refused covers nothing. One that loads can be
// queried, saved in the present format, and written to.

#include "tests/fuzz/parts.h"
#include "tests/fuzz/store_scenarios.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"

namespace sketchcar::testing {
namespace {

/// The first two are zigzag numbers.
enum Tag : std::uint8_t { kScenario = 1, kHasUpstream, kRecord };

constexpr FileKind kSnapshot{"Sketchcar snapshot", 2};

bool run(std::string_view input) {
  const std::optional<std::vector<Part>> parts = split_parts(input);
  if (!parts) return false;
  const std::string& folder = fresh_folder();
  StoreOptions options{.memory_limit_bytes = 64 << 20, .folder = folder + "/blocks"};
  std::size_t number = 0;
  std::string file = file_preamble(kSnapshot);
  for (const Part& part : *parts) {
    if (part.tag == kScenario) number = part.number / 2;
    if (part.tag == kHasUpstream) options.has_upstream = part.number / 2 % 2 != 0;
    if (part.tag == kRecord) append_frame(part.bytes, 0, file);
  }
  append_frame("", 0, file);
  write_whole(folder + "/snapshot", file);

  const StoreScenario& scenario = store_scenarios()[number % store_scenarios().size()];
  StoreRig rig(scenario.plan, kVersion3, options);
  rig.now = kScenarioEnd;
  const bool is_loaded = rig.manifest.load_snapshot(folder + "/snapshot", kScenarioOrigin).ok();
  const std::vector<std::string> given = scenario_answers(rig.store, scenario);
  const bool is_mute = declines_scenario(rig.store, scenario);
  require(is_loaded || is_mute, "a snapshot that is refused covers nothing");

  if (is_loaded && !options.has_upstream) {
    require_ok(rig.checkpoint(kScenarioOrigin), "what was loaded can be saved");
    StoreRig again(scenario.plan, kVersion3, options);
    again.now = kScenarioEnd;
    require_ok(again.manifest.load(kScenarioOrigin), "what was saved loads");
    require(scenario_answers(again.store, scenario) == given, "saving and loading changes no answer");
  }
  carry_on(rig, scenario);
  scenario_answers(rig.store, scenario);
  return !is_mute;
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (std::uint64_t scenario = 0; scenario < 4; ++scenario) {
    std::vector<Part> parts = {{kScenario, Part::Kind::kVarint, 2 * scenario},
                               {kHasUpstream, Part::Kind::kVarint, 0}};
    const std::string example = fmt::format("tests/precompute/examples/snapshot-{}", 1 + scenario % 2);
    for (const std::string& record : records_of(example, kSnapshot))
      parts.push_back({.tag = kRecord, .bytes = record});
    inputs.push_back(join_parts(parts));
  }
  return inputs;
}

}  // namespace

const FuzzTarget kSnapshotTarget{"snapshot", true, run, seeds};

}  // namespace sketchcar::testing
