#include "promql/eval/evaluator.h"

#include "promql/eval/answer_json.h"
#include "promql/eval/bound.h"
#include "promql/eval/evaluation.h"
#include "promql/eval/range_vector.h"
#include "promql/eval/stitcher.h"
#include "promql/eval/traits.h"
#include "promql/functions/ordering.h"
#include "promql/functions/rows.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

/// Below this, forwarding the query whole costs less than parsing Prometheus's part and joining it.
constexpr double kLeastLocalShare = 0.2;

Result<Query> prepared(Query query) {
  RETURN_IF_ERROR(check_supported(*query.expr, query.dialect));
  if (query.grid.count == 0 || query.grid.count > kMostSteps) {
    return make_error(ErrorCode::kBadData, "a query needs from 1 to {} steps", kMostSteps);
  }
  const TimeRange span{query.grid.start, query.end.value_or(query.grid.end())};
  if (ExprPtr fixed = fix_anchors(*query.expr, span)) query.expr = std::move(fixed);
  return query;
}

Error missed_target() { return uncertified("the answer within its accuracy target"); }

/// Replaces the steps of `answer` that miss the target by exact values.
Status redo_exactly(const Assessment& missed, Evaluation& evaluation, Allowance& allowance, Answer& answer) {
  Claim claim(&allowance);
  RETURN_IF_ERROR(claim.resize(bytes_of(answer.matrix)));
  const double kept_share =
      1 - static_cast<double>(missed.missed_steps) / static_cast<double>(answer.grid.count);
  if (kept_share < kLeastLocalShare) {
    ASSIGN_OR_RETURN(answer.matrix, evaluation.run(answer.grid, Precision::kExact, kLeastLocalShare));
    answer.used_upstream = evaluation.used_upstream();
    return {};
  }
  ASSIGN_OR_RETURN(Matrix exact, evaluation.run(answer.grid.slice(missed.first_miss, missed.missed_steps),
                                                Precision::kExact, 0));
  answer.used_upstream = answer.used_upstream || evaluation.used_upstream();
  for_each_column(answer.matrix, [&missed](std::span<double> column) {
    std::fill_n(column.subspan(missed.first_miss).begin(), missed.missed_steps, absent_value());
  });
  Stretch stretches[] = {{0, std::move(answer.matrix)}, {missed.first_miss, std::move(exact)}};
  ASSIGN_OR_RETURN(answer.matrix, stitch(stretches, answer.grid.count, allowance));
  return {};
}

Status answer_within(const AccuracyTarget& target, Evaluation& evaluation, Allowance& allowance,
                     Answer& answer) {
  const Precision precision = target.is_exact() ? Precision::kExact : Precision::kMayApproximate;
  ASSIGN_OR_RETURN(answer.matrix, evaluation.run(answer.grid, precision, kLeastLocalShare));
  answer.used_upstream = evaluation.used_upstream();
  Assessment assessment = assess(answer.matrix, target);
  if (assessment.missed_steps > 0) {
    const Status redone = redo_exactly(assessment, evaluation, allowance, answer);
    if (!redone.ok()) return after_retry(missed_target(), redone.error());
    assessment = assess(answer.matrix, target);
  }
  if (assessment.missed_steps > 0) return missed_target();
  answer.guarantee = assessment.guarantee;
  return {};
}

Result<Answer> evaluate_locally(const Query& asked, Source& source) {
  if (asked.expr->type == ValueType::kMatrix)
    return Error{ErrorCode::kUnsupported, "a range vector has no value at a step"};
  ASSIGN_OR_RETURN(const Query query, prepared(asked));
  Allowance allowance(query.max_points, {}, nullptr);
  Evaluation evaluation(query, source, nullptr, allowance);
  ASSIGN_OR_RETURN(Matrix matrix, evaluation.run(query.grid, Precision::kExact, 0));
  return Answer{.matrix = arrange_for_response(std::move(matrix), /*by_labels=*/false),
                .histograms = evaluation.result_histograms()};
}

}  // namespace

Result<Answer> evaluate(const Query& query, Source& source, Upstream* upstream) {
  Answer answer{.type = query.is_instant ? query.expr->type : ValueType::kMatrix, .grid = query.grid};
  if (!query.is_instant && query.expr->type != ValueType::kScalar && query.expr->type != ValueType::kVector) {
    return make_error(ErrorCode::kBadData,
                      "invalid expression type \"{}\" for range query, must be Scalar or instant Vector",
                      documented_name(query.expr->type));
  }
  if (const auto* text = query.expr->as<StringLiteral>()) {
    answer.text = text->value;
    return answer;
  }
  ASSIGN_OR_RETURN(const Query fixed, prepared(query));
  source.note_last_step(query.grid.end());
  if (fixed.expr->type == ValueType::kMatrix) return evaluate_range_vector(fixed, source, upstream);
  const auto allowance = std::make_shared<Allowance>(query.max_points, query.is_overdue, query.budget);
  Evaluation evaluation(fixed, source, upstream, *allowance);
  RETURN_IF_ERROR(answer_within(query.target, evaluation, *allowance, answer));
  // Arranging makes a copy, which is gone before the JSON is written.
  answer.histograms = evaluation.result_histograms();
  const std::size_t bytes = bytes_of(answer.matrix);
  RETURN_IF_ERROR(allowance->keep(bytes + std::max(bytes, json_bytes(answer))));
  answer.allowance = allowance;
  answer.matrix = arrange_for_response(std::move(answer.matrix), /*by_labels=*/!query.is_instant);
  answer.warnings = evaluation.notes().warnings();
  answer.infos = evaluation.notes().infos();
  if (!answer.guarantee.is_exact()) answer.infos.push_back(describe(answer.guarantee));
  return answer;
}

Result<Matrix> evaluate_exactly(const ExprPtr& expr, const Grid& grid, const Dialect& dialect,
                                Source& source) {
  ASSIGN_OR_RETURN(
      Answer answer,
      evaluate_locally({.expr = expr, .grid = grid, .dialect = dialect, .use = Query::Use::kFloats}, source));
  return std::move(answer.matrix);
}

Result<Answer> evaluate_for_table(const ExprPtr& expr, const Grid& grid, const Dialect& dialect,
                                  Source& source) {
  return evaluate_locally({.expr = expr, .grid = grid, .dialect = dialect, .use = Query::Use::kTable},
                          source);
}

TimeSet local_times(const Expr& expr, const Grid& grid, const Dialect& dialect, Source& source,
                    Precision precision) {
  if (expr.type == ValueType::kMatrix || !check_supported(expr, dialect).ok()) return {};
  const ExprPtr fixed = fix_anchors(expr, grid.span());
  const FailedAttempts none;
  const Route route = Router{source, dialect, none}.plan(fixed ? *fixed : expr, grid, precision, false);
  return route.local.moved(0, 1 - grid.step);
}

}  // namespace sketchcar
