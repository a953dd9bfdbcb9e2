#include "sidecar/learning/saved_groups.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace sketchcar {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FadingSum<kDay>, sum, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FadingSum<7 * kDay>, sum, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LearnedVariant, key, text, step, first_used, last_used, runs,
                                   planned_runs_per_minute)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LearnedGroup, shape, variants, last_used, saving_ms, saved_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedGroups, time, groups)

namespace {

constexpr int kFormatVersion = 1;

bool is_in_range(Millis time) { return 0 <= time && time < kEndOfTime; }

bool is_sound(const LearnedVariant& variant) {
  return std::ranges::all_of(
             std::array{variant.step, variant.first_used, variant.last_used, variant.runs.time},
             is_in_range) &&
         variant.planned_runs_per_minute > 0;
}

bool is_sound_group(const LearnedGroup& group) {
  return is_in_range(group.last_used) && is_in_range(group.saved_ms.time) &&
         std::ranges::all_of(group.variants, is_sound);
}

}  // namespace

std::string encode_groups(const SavedGroups& saved) {
  nlohmann::json json = saved;
  json["version"] = kFormatVersion;
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

Result<SavedGroups> decode_groups(std::string_view bytes) {
  try {
    const nlohmann::json json = nlohmann::json::parse(bytes);
    if (const int version = json.at("version"); version != kFormatVersion) {
      return make_error(ErrorCode::kCorrupt, "its format is version {}, and not {}", version, kFormatVersion);
    }
    auto saved = json.get<SavedGroups>();
    if (is_in_range(saved.time) && std::ranges::all_of(saved.groups, is_sound_group)) return saved;
    return Error{ErrorCode::kCorrupt, "a time, step or rate in it is out of range"};
  } catch (const nlohmann::json::exception& error) {
    return Error{ErrorCode::kCorrupt, error.what()};
  }
}

}  // namespace sketchcar
