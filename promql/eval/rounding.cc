#include "promql/eval/rounding.h"

#include <cmath>

#include "promql/functions/rows.h"
#include "promql/functions/window_function.h"
#include "promql/model/cpu_dispatch.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

/// Covers the errors of both operands.
constexpr double kNudge = 2 * kRoughError;

bool rounds(const Expr& expr) { return calls(expr, "floor", "ceil", "round"); }

/// Where the two sides cancel, the sign of what is left is a threshold.
bool may_cancel(const Expr& expr) {
  const auto* binary = expr.as<Binary>();
  return binary != nullptr && (binary->op == BinaryOp::kAdd || binary->op == BinaryOp::kSubtract);
}

/// The node, but with `<` in place of an equality, since that gives the same on both sides of its threshold.
ExprPtr probe_for(const Expr& expr) {
  Expr::Node node = expr.node;
  auto* const binary = std::get_if<Binary>(&node);
  if (binary != nullptr && (binary->op == BinaryOp::kEqual || binary->op == BinaryOp::kNotEqual))
    binary->op = BinaryOp::kLess;
  return make_expr(std::move(node), expr.type);
}

SKETCHCAR_CPU_CLONES void scale(std::span<double> column, double factor) {
  for (double& value : column) value = unless_absent(value, value * factor);
}

/// Whether at every step they have the same bits, or differ by less than `share` of their sum.
SKETCHCAR_CPU_CLONES bool are_close(std::span<const double> a, const double* b, double share) {
  std::uint64_t apart = 0;
  for (std::size_t step = 0; step < a.size(); ++step) {
    const bool is_near = std::abs(a[step] - b[step]) < share * std::abs(a[step] + b[step]);
    apart |= std::bit_cast<std::uint64_t>(kept_if(is_near, b[step], a[step])) ^
             std::bit_cast<std::uint64_t>(b[step]);
  }
  return apart == 0;
}

bool are_close(const Matrix& a, const Matrix& b, double share) {
  if (a.rows() != b.rows()) return false;
  for (std::size_t row = 0; row < a.rows(); ++row) {
    if (a.labels(row) != b.labels(row) || !are_close(a.row(row).values, b.row(row).values.data(), share))
      return false;
  }
  return true;
}

}  // namespace

bool has_thresholds(const Expr& expr) {
  const auto* binary = expr.as<Binary>();
  return rounds(expr) || may_cancel(expr) ||
         (binary && (is_comparison(binary->op) || binary->op == BinaryOp::kModulo));
}

bool counts_equal_values(const Expr& expr) {
  return aggregates_with(expr, AggregateOp::kCountValues) ||
         calls(expr, "changes", "resets", "ts_of_max_over_time", "ts_of_min_over_time", "mad_over_time");
}

bool drops_last_digits(const Expr& expr) {
  const auto* binary = expr.as<Binary>();
  return rounds(expr) || (binary && binary->returns_bool) || counts_equal_values(expr) ||
         aggregates_with(expr, AggregateOp::kCount) || aggregates_with(expr, AggregateOp::kGroup) ||
         calls(expr, "sgn", "absent", "count_over_time", "present_over_time");
}

Operation minding_thresholds(const Expr& expr, std::size_t rough,
                             const std::function<Operation(const Expr&)>& operation_of) {
  const double share = may_cancel(expr) ? 1 : 1.5 * kNudge;
  const ExprPtr probe = probe_for(expr);
  // The probe is captured because its operation refers to it.
  return [probe, probing = operation_of(*probe), operation = operation_of(expr), rough,
          share](std::span<Matrix> operands) -> Result<Matrix> {
    const auto nudged = [&](double factor) {
      std::vector<Matrix> copies(operands.begin(), operands.end());
      for_each_column(copies[rough], [factor](std::span<double> column) { scale(column, factor); });
      return probing(copies);
    };
    const Result<Matrix> below = nudged(1 - kNudge);
    const Result<Matrix> above = nudged(1 + kNudge);
    if (!below.ok() || !above.ok() || !are_close(*below, *above, share))
      return Error{ErrorCode::kInexact, "the last digits of a value decide a threshold"};
    return operation(operands);
  };
}

}  // namespace sketchcar
