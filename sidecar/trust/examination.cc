#include "sidecar/trust/examination.h"

#include <algorithm>

#include "promql/model/time_text.h"
#include "sidecar/present/reads.h"

namespace sketchcar {
namespace {

/// Misses that `delta` allows come together, since all steps share their hashes, so their number proves
/// nothing. Their size does: no sketch misses by this many times its bound.
constexpr double kGrossFactor = 10;
constexpr double kLeastGrossError = 0.1;
/// Samples that are still on their way are missing from the end of a window.
constexpr Millis kCountedLength = 5 * kMinute;

ExprPtr number(double value) { return make_expr(NumberLiteral{value}, ValueType::kScalar); }

ExprPtr moved_rank(const ExprPtr& rank, double by) {
  const ExprPtr moved = make_expr(Binary{BinaryOp::kAdd, rank, number(by)}, ValueType::kScalar);
  const ExprPtr clamped =
      make_expr(Call{"clamp", {make_expr(Call{"vector", {moved}}), number(0), number(1)}});
  return make_expr(Call{"scalar", {clamped}}, ValueType::kScalar);
}

/// Only the outermost quantiles can have a rank error: none is ever taken of another's.
ExprPtr with_moved_ranks(const Expr& expr, double by) {
  const auto* aggregate = expr.as<Aggregate>();
  const auto* call = expr.as<Call>();
  std::vector<ExprPtr> operands = children(expr);
  if ((aggregate != nullptr && aggregate->op == AggregateOp::kQuantile) ||
      (call != nullptr && call->function == "quantile_over_time")) {
    operands[0] = moved_rank(operands[0], by);
  } else {
    for (ExprPtr& operand : operands) operand = with_moved_ranks(*operand, by);
  }
  return with_children(expr, std::move(operands));
}

Result<Difference> measure(const Examination& exam, const Answer& ours, Matrix& theirs) {
  const Guarantee& stated = ours.guarantee;
  for (const double by : {-stated.rank, stated.rank}) {
    if (by == 0) break;
    ASSIGN_OR_RETURN(const Matrix moved, exam.references.theirs(with_moved_ranks(*exam.expr, by), exam.grid));
    widen(theirs, moved);
  }
  return compare_results(ours.matrix, theirs, {.relative = stated.relative + Leeway{}.relative});
}

bool may_be_chance(const Answer& ours, const Matrix& theirs) {
  if (ours.guarantee.delta == 0) return false;
  const double gross = std::max(kGrossFactor * ours.guarantee.relative, kLeastGrossError);
  const Difference difference =
      compare_results(ours.matrix, theirs, {.relative = gross, .minds_presence = false});
  return static_cast<double>(difference.misses) <=
         ours.guarantee.delta * static_cast<double>(difference.values);
}

Result<bool> has_other_samples(const Examination& exam, Millis time) {
  for (const SampleRead& read : reads_of(*exam.expr, {time, time}, exam.references.dialect)) {
    // Whole seconds, because versions before 3.5 misround some ranges that have milliseconds.
    const Millis length = std::min(ceil_to(read.range.length() - 1, kSecond), kCountedLength);
    const ExprPtr window = make_expr(RangeSelector{read.selector, length}, ValueType::kMatrix);
    const ExprPtr count = make_expr(Aggregate{.inner = make_expr(Call{"count_over_time", {window}})});
    const Grid end{.start = read.range.last, .count = 1};
    const Result<Matrix> ours = exam.references.ours(count, end);
    if (!ours.ok()) continue;
    ASSIGN_OR_RETURN(const Matrix theirs, exam.references.theirs(count, end));
    if (compare_results(*ours, theirs, {}).misses > 0) return true;
  }
  return false;
}

// The order matters. A sample that Prometheus's answer had and ours lacked has either still not come when
// they are counted, or has come before the last look at our answer.
Result<AuditResult> judge_step(const Examination& exam, const Matrix& ours, const Matrix& theirs,
                               std::size_t step, ExprPtr& culprit) {
  const Millis time = exam.grid.at(step);
  ASSIGN_OR_RETURN(
      culprit, find_culprit(exam.expr, time, steps_of(ours, step), steps_of(theirs, step), exam.references));
  if (!culprit) return AuditResult::kExcused;
  ASSIGN_OR_RETURN(const bool is_incomplete, has_other_samples(exam, time));
  const Result<Answer> now = exam.answer();
  if (!now.ok()) return AuditResult::kUnanswered;
  if (compare_results(steps_of(now->matrix, step), steps_of(ours, step), {}).misses > 0)
    return AuditResult::kChanged;
  // At the present a value may change, and change back.
  ASSIGN_OR_RETURN(const Matrix again, exam.references.theirs(exam.expr, exam.grid));
  if (compare_results(steps_of(again, step), steps_of(theirs, step), {}).misses > 0)
    return AuditResult::kChanged;
  return is_incomplete ? AuditResult::kIncomplete : AuditResult::kViolated;
}

Result<Verdict> judge(const Examination& exam, const Answer& ours) {
  if (exam.served) {
    const Leeway leeway{.relative = ours.guarantee.relative + Leeway{}.relative};
    const Difference difference = compare_results(ours.matrix, *exam.served, leeway);
    if (difference.misses == 0) return Verdict{AuditResult::kAgreed, ours.guarantee, difference.worst_error};
  }
  ASSIGN_OR_RETURN(Matrix theirs, exam.references.theirs(exam.expr, exam.grid));
  ASSIGN_OR_RETURN(const Difference difference, measure(exam, ours, theirs));
  Verdict verdict{AuditResult::kAgreed, ours.guarantee, difference.worst_error};
  if (difference.misses == 0) return verdict;
  verdict.result = AuditResult::kExcused;
  if (may_be_chance(ours, theirs)) return verdict;

  verdict.detail =
      fmt::format("at {}, {}", format_rfc3339(exam.grid.at(difference.missed_steps[0])), difference.example);
  for (const std::size_t step : difference.missed_steps) {
    ASSIGN_OR_RETURN(verdict.result, judge_step(exam, ours.matrix, theirs, step, verdict.culprit));
    if (verdict.result != AuditResult::kExcused) return verdict;
  }
  verdict.error = 0;  // Prometheus could have given the same values.
  return verdict;
}

}  // namespace

Verdict examine(const Examination& examination) {
  Result<Answer> ours = examination.answer();
  if (!ours.ok()) return {.result = AuditResult::kUnanswered, .detail = ours.error().message};
  if (ours->histograms)
    return {.result = AuditResult::kUnanswered, .detail = "the result has native histograms"};
  ours->allowance.reset();  // A miss is answered a second time, which needs the same room in the budget.
  Result<Verdict> verdict = judge(examination, *ours);
  if (!verdict.ok()) return {.result = AuditResult::kFailed, .detail = verdict.error().message};
  return *std::move(verdict);
}

}  // namespace sketchcar
