#include "sidecar/global/saved_plans.h"

#include "precompute/files/parse_message.h"
#include "precompute/files/record_file.h"
#include "precompute/global/frames.pb.h"

namespace sketchcar {
namespace {

// Each file is named after its kind.
constexpr FileKind kFollowedPlan{"followed-plan"};
constexpr FileKind kSizing{"hub-sizing"};

/// Returns whether the file is there and whole.
bool load(const DataFolder& folder, FileKind kind, const std::function<Status(std::string_view)>& visit) {
  if (!folder.has(kind.name)) return false;
  const Status status = read_records(folder.path_of(kind.name), kind, visit);
  if (!status.ok()) folder.set_aside(kind.name, status.error().message);
  return status.ok();
}

}  // namespace

Status save_followed_plan(const DataFolder& folder, const HubPlan& plan) {
  const std::string record = plan.encode();
  return write_records(folder.path_of(kFollowedPlan.name), kFollowedPlan, {&record, 1});
}

std::shared_ptr<const HubPlan> load_followed_plan(const DataFolder& folder) {
  std::shared_ptr<const HubPlan> saved;
  const bool is_whole = load(folder, kFollowedPlan, [&](std::string_view record) -> Status {
    ASSIGN_OR_RETURN(HubPlan plan, HubPlan::decode(record));
    saved = std::make_shared<const HubPlan>(std::move(plan));
    return {};
  });
  return is_whole ? saved : nullptr;
}

Status save_sizing(const DataFolder& folder, const HubProfiles& profiles) {
  std::vector<std::string> records;
  for (const auto& [subject, profile] : profiles) {
    frames::Profile out;
    write_profile(profile, out);
    out.set_subject(static_cast<std::int64_t>(subject));
    records.push_back(out.SerializeAsString());
  }
  return write_records(folder.path_of(kSizing.name), kSizing, records);
}

HubProfiles load_sizing(const DataFolder& folder) {
  HubProfiles profiles;
  const bool is_whole = load(folder, kSizing, [&](std::string_view record) -> Status {
    ASSIGN_OR_RETURN(const auto in, parse_message<frames::Profile>(record));
    profiles[static_cast<std::uint64_t>(in.subject())] = read_profile(in);
    return {};
  });
  return is_whole ? profiles : HubProfiles();
}

}  // namespace sketchcar
