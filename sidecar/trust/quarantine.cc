#include "sidecar/trust/quarantine.h"

#include <algorithm>

#include "precompute/query_shape.h"
#include "promql/model/time_text.h"

namespace sketchcar {

Millis Quarantine::add(const Expr& culprit, Millis now) {
  const std::lock_guard lock(mutex_);
  QuarantineTerm& sentence = sentences_[query_shape(culprit)];
  const Millis last_pause = now < sentence.until + kMemory ? sentence.pause : 0;
  const Millis pause = std::clamp(kGrowth * last_pause, kFirstPause, kLongestPause);
  sentence = {pause, now + pause};
  save();
  return pause;
}

Status Quarantine::check(const Expr& query, Millis now) const {
  const std::lock_guard lock(mutex_);
  for (const std::string& shape : culprits_in(query)) {
    const Millis until = sentences_.at(shape).until;
    if (now >= until) continue;
    return make_error(ErrorCode::kCorrupt, "forwarded until {}, because an audit found {} wrong",
                      format_rfc3339(until), shape);
  }
  return {};
}

bool Quarantine::is_on_probation(const Expr& query) const {
  const std::lock_guard lock(mutex_);
  return !culprits_in(query).empty();
}

void Quarantine::note_agreement(const Expr& query, Millis now) {
  const std::lock_guard lock(mutex_);
  for (const std::string& shape : culprits_in(query)) {
    QuarantineTerm& sentence = sentences_.at(shape);
    sentence.is_cleared = now >= sentence.until;
  }
  std::erase_if(sentences_, [now](const auto& entry) { return now >= entry.second.until + kMemory; });
  save();
}

void Quarantine::save() {
  findings_.update([this](Findings& findings) { findings.quarantine = sentences_; });
}

std::size_t Quarantine::size(Millis now) const {
  const std::lock_guard lock(mutex_);
  return static_cast<std::size_t>(std::count_if(
      sentences_.begin(), sentences_.end(), [now](const auto& entry) { return now < entry.second.until; }));
}

std::vector<std::string> Quarantine::culprits_in(const Expr& query) const {
  std::vector<std::string> culprits;
  if (sentences_.empty()) return culprits;
  for (std::vector<const Expr*> parts{&query}; !parts.empty();) {
    const Expr& part = *parts.back();
    parts.pop_back();
    const auto found = sentences_.find(query_shape(part));
    if (found != sentences_.end() && !found->second.is_cleared) culprits.push_back(found->first);
    for (const ExprPtr& operand : children(part)) parts.push_back(operand.get());
  }
  return culprits;
}

}  // namespace sketchcar
