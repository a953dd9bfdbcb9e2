#pragma once

#include <array>
#include <optional>
#include <string>

#include "promql/eval/evaluator.h"
#include "sidecar/trust/diagnosis.h"

namespace sketchcar {

enum class AuditResult {
  kAgreed,
  kExcused,     ///< A tie, rounding, or a miss that the stated `delta` allows.
  kIncomplete,  ///< Prometheus has other samples than the stream has brought.
  kChanged,     ///< The local answer changed meanwhile.
  kViolated,
  kUnanswered,  ///< There is no local answer to compare.
  kFailed,      ///< Prometheus gave no answer to compare.
  kDropped,     ///< Too many were waiting.
};
constexpr std::array<std::string_view, 8> kAuditResultNames = {
    "agreed", "excused", "incomplete", "changed", "violated", "unanswered", "failed", "dropped"};

struct Verdict {
  AuditResult result = AuditResult::kAgreed;
  Guarantee stated;
  double error = 0;  ///< The worst, relative to the nearest value that `stated.rank` allows.
  std::string detail;
  ExprPtr culprit;  ///< Of a violation.
};

/// One query, and the means to evaluate it.
struct Examination {
  ExprPtr expr;
  Grid grid;
  std::function<Result<Answer>()> answer;  ///< As a request would get it.
  References references;
  /// What Prometheus answered earlier. It can clear the local answer, but is too old to convict it.
  std::optional<Matrix> served;
};

/// Gives kViolated only once every innocent cause of a difference is ruled out.
Verdict examine(const Examination& examination);

}  // namespace sketchcar
