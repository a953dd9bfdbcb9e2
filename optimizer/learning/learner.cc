#include "optimizer/learning/learner.h"

#include <algorithm>

namespace sketchcar {
namespace {

constexpr Millis kGatheringTime = kSecond;
constexpr Millis kLeastPlanInterval = 5 * kSecond;
constexpr Millis kSweepInterval = 10 * kMinute;
/// A variant that was used this lately is never replaced, so that four in turn do not chase one another.
constexpr Millis kVariantTenure = kHour;
constexpr double kWorthToDisplace = 2;
constexpr double kRateDrift = 4;
/// Keeps the plan of a weekly dashboard from changing as the week goes by.
constexpr double kLeastRunsPerMinute = 0.05;

double runs_per_minute(const LearnedVariant& variant, Millis now) {
  return std::max(kLeastRunsPerMinute, variant.runs.per_minute(now, now - variant.first_used));
}

void postpone(LearnedGroup& group, Millis by) {
  group.last_used += by;
  group.saved_ms.time += by;
  for (LearnedVariant& variant : group.variants) {
    variant.first_used += by;
    variant.last_used += by;
    variant.runs.time += by;
  }
}

/// Says whether one of the group's variants stands for the sighting.
bool note_use(LearnedGroup& group, const Sighting& sighting, Millis now) {
  group.last_used = now;
  group.saved_ms.add(group.saving_ms, now);
  const auto variant = std::ranges::find(group.variants, sighting.variant, &LearnedVariant::key);
  if (variant == group.variants.end()) return false;
  variant->last_used = now;
  variant->runs.add(1, now);
  return true;
}

bool make_room_for_variant(std::vector<LearnedVariant>& variants, Millis now) {
  if (variants.size() < Learner::kMaxVariants) return true;
  const auto stalest = std::ranges::min_element(variants, {}, &LearnedVariant::last_used);
  if (now - stalest->last_used < kVariantTenure) return false;
  variants.erase(stalest);
  return true;
}

}  // namespace

Learner::Learner(const LearnSettings& settings, std::vector<LearnedGroup> groups, Millis saved_at, Millis now)
    : settings_(settings),
      burst_(settings.min_upstream_time),
      waiting_(kWaitingCapacity, settings.retire_after),
      swept_at_(now) {
  std::ranges::sort(groups, {}, [&](const LearnedGroup& group) { return -group.saved_ms.at(saved_at); });
  groups.resize(std::min(groups.size(), settings.max_queries));
  for (LearnedGroup& group : groups) {
    postpone(group, now - saved_at);
    groups_.emplace(group.shape, group);
  }
}

void Learner::observe(const Sighting& sighting, Millis now) {
  const auto group = groups_.find(sighting.shape);
  const bool is_learned = group != groups_.end() && note_use(group->second, sighting, now);
  if (!sighting.cost_ms) return;
  burst_.count(*sighting.cost_ms, now);
  if (!is_learned) burst_.hold(sighting);
  for (const Sighting& costly : burst_.release()) consider(costly, now);
}

void Learner::consider(const Sighting& sighting, Millis now) {
  // An earlier query of the same burst may just have been learned.
  const auto group = groups_.find(sighting.shape);
  if (group != groups_.end() &&
      std::ranges::count(group->second.variants, sighting.variant, &LearnedVariant::key) > 0)
    return;
  const WaitingRoom::Record record = waiting_.note(sighting.shape, sighting.cost_ms.value_or(0), now);
  if (record.visits < kVisitsToLearn) return;
  if (!groups_.contains(sighting.shape)) {
    if (!make_room_for_group(record.cost_ms, now)) return;
    groups_[sighting.shape] = {.shape = sighting.shape,
                               .last_used = now,
                               .saving_ms = record.cost_ms / record.runs,
                               .saved_ms = {record.cost_ms, now}};
  }
  std::vector<LearnedVariant>& variants = groups_[sighting.shape].variants;
  if (!make_room_for_variant(variants, now)) return;
  variants.push_back(
      {sighting.variant, sighting.text, sighting.step, record.first_visit, now, {record.runs, now}});
  variants.back().planned_runs_per_minute = runs_per_minute(variants.back(), now);
  waiting_.forget(sighting.shape);
  note_change(now);
}

bool Learner::make_room_for_group(double saved_ms, Millis now) {
  if (groups_.size() < settings_.max_queries) return true;
  const auto worth = [now](const auto& entry) { return entry.second.saved_ms.at(now); };
  const auto least = std::ranges::min_element(groups_, {}, worth);
  if (least == groups_.end() || saved_ms <= kWorthToDisplace * worth(*least)) return false;
  groups_.erase(least);
  return true;
}

bool Learner::review(Millis now) {
  // A clock that is set back must not hold anything up.
  swept_at_ = std::min(swept_at_, now);
  planned_at_ = std::min(planned_at_, now);
  if (changed_at_ != kEndOfTime) note_change(now);

  if (now - swept_at_ >= std::min(kSweepInterval, settings_.retire_after)) sweep(now);
  if (now - changed_at_ < kGatheringTime || now - planned_at_ < kLeastPlanInterval) return false;
  changed_at_ = kEndOfTime;
  planned_at_ = now;
  return true;
}

void Learner::sweep(Millis now) {
  swept_at_ = now;
  const auto is_unused = [&](const auto& entry) {
    return now - entry.second.last_used > settings_.retire_after;
  };
  if (std::erase_if(groups_, is_unused) > 0) note_change(now);
  for (auto& [shape, group] : groups_) {
    for (LearnedVariant& variant : group.variants) {
      const double rate = runs_per_minute(variant, now);
      double& planned = variant.planned_runs_per_minute;
      if (rate < kRateDrift * planned && planned < kRateDrift * rate) continue;
      planned = rate;
      note_change(now);
    }
  }
}

std::vector<QuerySettings> Learner::queries() const {
  std::vector<QuerySettings> queries;
  for (const auto& [shape, group] : groups_) {
    for (const LearnedVariant& variant : group.variants) {
      queries.push_back({.expr = variant.text,
                         .options = {.step = variant.step},
                         .origin = "learned",
                         .runs_per_minute = variant.planned_runs_per_minute,
                         .is_instant = variant.step == 0});
    }
  }
  return queries;
}

std::vector<LearnedGroup> Learner::groups() const {
  std::vector<LearnedGroup> groups;
  groups.reserve(groups_.size());
  for (const auto& [shape, group] : groups_) groups.push_back(group);
  return groups;
}

}  // namespace sketchcar
