#include "sidecar/storage/findings.h"

#include <algorithm>
#include <utility>

#include "config/text_file.h"
#include "precompute/files/file.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/support/json.h"
#include "sidecar/support/log.h"

namespace sketchcar {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MetricDoubt, reason, doubts_history)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(QuarantineTerm, pause, until, is_cleared)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UpstreamPast, seen_at, started_at, oldest_time, blocks, compactions,
                                   overlapping_compactions, deletions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, backdatings, doubts, quarantine, has_second_writer, past)

namespace {

constexpr std::string_view kFile = "findings";
constexpr int kFormatVersion = 1;

bool is_sound(const Findings& findings) {
  const auto is_time = [](Millis time) { return 0 <= time && time <= kEndOfTime; };
  return is_time(findings.past.seen_at) && is_time(findings.past.started_at) &&
         is_time(findings.past.oldest_time) &&
         std::ranges::all_of(findings.backdatings,
                             [&](const auto& entry) { return is_time(entry.second); }) &&
         std::ranges::all_of(findings.quarantine, [&](const auto& entry) {
           return is_time(entry.second.pause) && is_time(entry.second.until);
         });
}

Result<Findings> load(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, read_file(path));
  try {
    const Json json = Json::parse(bytes);
    if (const int version = json.at("version"); version != kFormatVersion)
      return make_error(ErrorCode::kCorrupt, "its format is version {}, and not {}", version, kFormatVersion);
    auto findings = json.get<Findings>();
    if (is_sound(findings)) return findings;
    return Error{ErrorCode::kCorrupt, "a time in it is out of range"};
  } catch (const Json::exception& error) {
    return Error{ErrorCode::kCorrupt, error.what()};
  }
}

}  // namespace

FindingsFile::FindingsFile(const DataFolder* folder) : folder_(folder) {
  if (folder == nullptr || !folder->has(kFile)) return;
  if (Result<Findings> loaded = load(folder->path_of(kFile)); loaded.ok()) {
    findings_ = *std::move(loaded);
  } else {
    folder->set_aside(kFile, loaded.error().message);
  }
}

Findings FindingsFile::get() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

void FindingsFile::update(const std::function<void(Findings&)>& change) {
  const std::lock_guard lock(mutex_);
  const Findings before = findings_;
  change(findings_);
  if (folder_ == nullptr || (is_saved_ && findings_ == before)) return;
  Json json = findings_;
  json["version"] = kFormatVersion;
  const Status status = write_atomically(folder_->path_of(kFile), dump(json) + '\n');
  if (std::exchange(is_saved_, status.ok()) && !status.ok())
    log_error("a restart would forget what is in doubt: {}", status.error().message);
}

}  // namespace sketchcar
