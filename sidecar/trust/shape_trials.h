#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sidecar/engine/forwarding_rules.h"
#include "sidecar/trust/examination.h"

namespace sketchcar {

/// Where upstream's semantics are only presumed, keeps each shape of query forwarded until an audit has
/// agreed with upstream. Safe on any thread.
class ShapeTrials {
 public:
  /// Views of one panel come in bursts, and one audit of them is enough.
  static constexpr Millis kTurnInterval = 10 * kSecond;
  /// Past this many, all are forgotten and tried again.
  static constexpr std::size_t kMaxShapes = 10'000;

  /// Fails, with the reason, while `shape` is to be forwarded.
  Status check(const ForwardingRules& rules, std::string_view shape) const;
  /// Whether a query that check() turned away should be audited.
  bool take_turn(const ForwardingRules& rules, std::string_view shape, Millis now);
  /// Takes the result of any audit of a query that was asked at `asked_at`.
  void note(const Examination& examination, AuditResult result, Millis asked_at);

 private:
  struct Trial {
    Millis next_turn = kStartOfTime;
    bool has_agreed = false;
  };

  mutable std::mutex mutex_;  // Guards the rest.
  std::string cause_;         // The `why_unaudited` under which the trials began.
  Millis began_at_ = kStartOfTime;
  std::unordered_map<std::size_t, Trial> trials_;  // By the shape's hash, since a shape may be long.
};

}  // namespace sketchcar
