#include "promql/functions/native/operators.h"

#include <cmath>

#include "promql/model/matrix.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

Histogram& draft_from(double value, HistogramPool& pool) { return pool.draft() = pool[value]; }

double scale(double value, BinaryOp op, double by, HistogramWorkspace& workspace) {
  Histogram& result = draft_from(value, *workspace.pool);
  if (!result.is_compact && (op == BinaryOp::kMultiply ? !std::isfinite(by) : std::isnan(by)))
    workspace.give_up("which buckets of histograms become NaN");
  op == BinaryOp::kMultiply ? result.multiply(by) : result.divide(by);
  result.is_gauge = result.is_gauge || (by < 0 && workspace.dialect.since(3, 7));
  result.is_scaled = result.is_compact = true;
  result.may_be_negative = result.may_be_negative || !(by > 0 && std::isfinite(by));
  return workspace.pool->keep();
}

double add(BinaryOp op, double left, double right, HistogramWorkspace& workspace) {
  const Histogram& other = (*workspace.pool)[right];
  Histogram& result = draft_from(left, *workspace.pool);
  const bool was_gauge = result.is_gauge;
  const double sign = op == BinaryOp::kAdd ? 1 : -1;
  if (!workspace.add(result, other, {sign > 0 ? "addition" : "subtraction", {}, spelling(op)}, sign))
    return absent_value();
  if (sign < 0) result.is_gauge = was_gauge || workspace.dialect.since(3, 7);
  result.is_compact = true;
  return workspace.pool->keep();
}

}  // namespace

double apply_to_histogram(BinaryOp op, bool returns_bool, double left, double right,
                          HistogramWorkspace& workspace) {
  if (!is_histogram(left)) {
    if (op == BinaryOp::kMultiply) return scale(right, op, left, workspace);
  } else if (!is_histogram(right)) {
    if (op == BinaryOp::kMultiply || op == BinaryOp::kDivide) return scale(left, op, right, workspace);
  } else if (op == BinaryOp::kAdd || op == BinaryOp::kSubtract) {
    return add(op, left, right, workspace);
  } else if (op == BinaryOp::kEqual || op == BinaryOp::kNotEqual) {
    const HistogramPool& pool = *workspace.pool;
    const bool holds = workspace.are_equal(pool[left], pool[right]) == (op == BinaryOp::kEqual);
    return returns_bool ? static_cast<double>(holds) : kept_if(holds, left);
  }
  const auto type_of = [](double value) { return is_histogram(value) ? "histogram" : "float"; };
  workspace.notes.inform(
      fmt::format("incompatible sample types encountered for binary operator \"{0}\": {1} {0} {2}",
                  spelling(op), type_of(left), type_of(right)));
  return absent_value();
}

double negate_histogram(double value, HistogramWorkspace& workspace) {
  Histogram& result = draft_from(value, *workspace.pool);
  result.multiply(-1);
  result.may_be_negative = true;
  result.is_gauge = result.is_gauge || workspace.dialect.since(3, 7);
  return workspace.pool->keep();
}

}  // namespace sketchcar
