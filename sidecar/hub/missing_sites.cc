#include "sidecar/hub/missing_sites.h"

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostNamed = 10;

std::string in_words(TimeRange times) {
  if (times.first <= kStartOfTime || times.last >= kEndOfTime) return "";
  if (times.first == times.last) return " at " + format_rfc3339(times.first);
  return fmt::format(" between {} and {}", format_rfc3339(times.first), format_rfc3339(times.last));
}

}  // namespace

void MissingSites::note_missing(const HubSite& site, TimeRange times, Millis reach, const std::string& why) {
  std::string names;
  Millis left_at = kStartOfTime;
  for (const std::shared_ptr<HubEdge>& edge : site.edges) {
    const HubEdge::State state = edge->state();
    left_at = std::max(left_at, state.is_listed ? kEndOfTime : state.heard_at.value_or(kStartOfTime));
    names += fmt::format("{}edge \"{}\"", names.empty() ? "" : ", like its replica ", edge->id());
  }
  times.last = std::min(times.last, left_at + reach);
  if (times.empty()) return;
  if (site.edges.size() > 1) names += ',';
  if (site.site && !site.site->labels.empty())
    names = fmt::format("at {}, {}", site.site->labels.to_string(), names);
  Gap& gap = gaps_.try_emplace(names, Gap{times, why, left_at < kEndOfTime}).first->second;
  gap.times.extend_to(times.first);
  gap.times.extend_to(times.last);
}

TimeSet MissingSites::note_steps(const HubSite& site, const TimeSet& had, const TimeSet& lacking) {
  TimeSet& known = lacking_[&site];
  is_surprised_ |= !lacking.without(known).intersection(counted_[&site]).empty();
  known.add(lacking);
  TimeSet counting = had.without(known);
  counted_[&site].add(counting);
  return counting;
}

bool MissingSites::take_surprise() {
  if (!std::exchange(is_surprised_, false)) return false;
  counted_.clear();
  has_any_ = false;
  return true;
}

Result<std::vector<std::string>> MissingSites::warnings(bool declines_partial) const {
  std::vector<std::string> warnings;
  for (const auto& [names, gap] : gaps_) {
    const std::string sentence =
        fmt::format("{} is missing from the answer{}: {}", names, in_words(gap.times), gap.why);
    if (!has_any_ || (declines_partial && !gap.is_removed)) return Error{ErrorCode::kNotCovered, sentence};
    if (warnings.size() < kMostNamed) warnings.push_back("Sketchcar: " + sentence);
  }
  if (gaps_.size() > kMostNamed)
    warnings.push_back(fmt::format("Sketchcar: {} more sites are missing too", gaps_.size() - kMostNamed));
  return warnings;
}

}  // namespace sketchcar
