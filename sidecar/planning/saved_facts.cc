#include "sidecar/planning/saved_facts.h"

#include "sidecar/storage/json_file.h"

namespace sketchcar {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PrometheusVersion, major, minor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Dialect, version, lookback, default_subquery_step,
                                                has_experimental_functions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelabelRule, action, source_labels, separator, regex, target_label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RemoteStore, required_matchers, until)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ForwardingRules, why_all, why_unaudited, remote_stores)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamFacts, dialect, external_labels, rules, forwarding)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedFacts, stream, ambiguous)

namespace {

constexpr JsonFile kFile{"upstream", 1};

bool is_sound(const SavedFacts& facts) {
  const Dialect& dialect = facts.stream.dialect;
  const TimeRange durations{1, 1000 * kDay};
  return durations.contains(dialect.lookback) && durations.contains(dialect.default_subquery_step) &&
         std::ranges::all_of(facts.stream.forwarding.remote_stores,
                             [](const RemoteStore& store) { return kAllTime.contains(store.until); });
}

}  // namespace

std::optional<SavedFacts> load_facts(const DataFolder& folder) {
  return kFile.load<SavedFacts>(folder, is_sound);
}
Status save_facts(const DataFolder& folder, const SavedFacts& facts) { return kFile.save(folder, facts); }

}  // namespace sketchcar
