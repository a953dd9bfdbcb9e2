#include "sidecar/trust/shape_trials.h"

#include <functional>

#include "precompute/query_shape.h"

namespace sketchcar {
namespace {

std::size_t key_of(std::string_view shape) { return std::hash<std::string_view>()(shape); }

}  // namespace

Status ShapeTrials::check(const ForwardingRules& rules, std::string_view shape) const {
  if (rules.why_unaudited.empty()) return {};
  const std::lock_guard lock(mutex_);
  const auto found = trials_.find(key_of(shape));
  if (cause_ == rules.why_unaudited && found != trials_.end() && found->second.has_agreed) return {};
  return make_error(ErrorCode::kUnsupported, "{}, and no audit of this shape of query has agreed with it yet",
                    rules.why_unaudited);
}

bool ShapeTrials::take_turn(const ForwardingRules& rules, std::string_view shape, Millis now) {
  const std::lock_guard lock(mutex_);
  if (cause_ != rules.why_unaudited || trials_.size() >= kMaxShapes) {
    cause_ = rules.why_unaudited;
    began_at_ = now;
    trials_.clear();
  }
  Trial& trial = trials_[key_of(shape)];
  if (now < trial.next_turn) return false;
  trial.next_turn = now + kTurnInterval;
  return true;
}

void ShapeTrials::note(const Examination& examination, AuditResult result, Millis asked_at) {
  const std::size_t key = key_of(query_shape(*examination.expr));
  // Two empty answers agree under any semantics.
  const bool shows_values = !examination.served || examination.served->rows() > 0;
  const bool agrees = result == AuditResult::kAgreed || result == AuditResult::kExcused;
  const std::lock_guard lock(mutex_);
  const auto found = trials_.find(key);
  // An earlier query may have been answered by the version before.
  if (found == trials_.end() || asked_at < began_at_) return;
  if (agrees && shows_values) found->second.has_agreed = true;
  if (result == AuditResult::kViolated) found->second.has_agreed = false;
}

}  // namespace sketchcar
