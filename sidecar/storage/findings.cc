#include "sidecar/storage/findings.h"

#include <algorithm>
#include <utility>

#include "sidecar/storage/json_file.h"
#include "sidecar/support/log.h"

namespace sketchcar {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MetricDoubt, reason, doubts_history)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(QuarantineTerm, pause, until, is_cleared)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UpstreamPast, seen_at, started_at, oldest_time, blocks, compactions,
                                   overlapping_compactions, deletions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, backdatings, doubts, quarantine, has_second_writer, past)

namespace {

constexpr JsonFile kFile{"findings", 1};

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

}  // namespace

FindingsFile::FindingsFile(const DataFolder* folder) : folder_(folder) {
  if (folder != nullptr) findings_ = kFile.load<Findings>(*folder, is_sound).value_or(Findings());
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
  const Status status = kFile.save(*folder_, findings_);
  if (std::exchange(is_saved_, status.ok()) && !status.ok())
    log_error("a restart would forget what is in doubt: {}", status.error().message);
}

}  // namespace sketchcar
