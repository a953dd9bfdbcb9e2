#include "precompute/exclusions.h"

namespace sketchcar {
namespace {

std::string reason_in(const Exclusions::Reasons& reasons, std::string_view metric) {
  const auto found = reasons.find(metric);
  return found != reasons.end() ? found->second : "";
}

}  // namespace

Exclusions::Rule Exclusions::listing(Reasons reasons) {
  return [reasons = std::move(reasons)](std::string_view metric) { return reason_in(reasons, metric); };
}

void Exclusions::add(ExclusionCause cause, std::string metric, std::string reason) {
  of(cause).single.insert_or_assign(std::move(metric), std::move(reason));
}

Exclusion Exclusions::judge(std::string_view metric) const {
  Exclusion exclusion;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    std::string reason = reason_in(entry.single, metric);
    if (reason.empty() && entry.rule) reason = entry.rule(metric);
    if (reason.empty()) continue;
    const auto cause = static_cast<ExclusionCause>(index);
    exclusion.is_kept &= cause >= ExclusionCause::kSecondWriter;
    exclusion.is_streamed &= exclusion.is_kept && cause != ExclusionCause::kLimit;
    exclusion.is_answered &= cause == ExclusionCause::kLimit;
    if (exclusion.cause) continue;
    exclusion.reason = std::move(reason);
    exclusion.cause = cause;
  }
  return exclusion;
}

}  // namespace sketchcar
