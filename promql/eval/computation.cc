// The part of Evaluation that computes a node from its operands.

#include "promql/eval/evaluation.h"
#include "promql/eval/rounding.h"
#include "promql/eval/sinks.h"
#include "promql/eval/stitcher.h"
#include "promql/functions/instant_function.h"
#include "promql/functions/operators.h"
#include "promql/functions/ordering.h"
#include "promql/functions/rows.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

/// Whether all that counts of its right side is which keys it has at each step.
bool filters_by_presence(const Expr& expr) {
  const auto* binary = expr.as<Binary>();
  return binary != nullptr && binary->matching.on &&
         (binary->op == BinaryOp::kAnd || binary->op == BinaryOp::kUnless);
}

}  // namespace

Result<Matrix> Evaluation::compute(const Route& route, const Grid& grid) {
  return certified(route, apply_node(route, grid));
}

Result<Matrix> Evaluation::certified(const Route& route, Result<Matrix> matrix) {
  if (!matrix.ok()) return after_failure(route, matrix.error());
  if (const Status sound = check_intervals(*matrix); !sound.ok()) return after_failure(route, sound.error());
  return matrix;
}

Result<Matrix> Evaluation::apply_node(const Route& route, const Grid& grid) {
  const Expr& expr = *route.expr;
  if (route.takes_histograms) return apply_to_histograms(route, grid);
  if (route.window) return apply_window(route, grid);
  if (expr.as<Aggregate>()) return apply_aggregate(route, grid);
  if (const auto* number = expr.as<NumberLiteral>()) return make_scalar(grid.count, number->value);
  std::vector<Matrix> operands;
  Claim claim(&allowance_);
  std::size_t result_bytes = bytes_of(1, grid.count);
  for (const Route& operand : route.operands) {
    const bool is_filter = operands.size() == 1 && filters_by_presence(expr) && can_stream(operand, grid);
    ASSIGN_OR_RETURN(operands.emplace_back(), is_filter
                                                  ? occupied_keys(operand, expr.as<Binary>()->matching, grid)
                                                  : evaluate(operand, grid));
    RETURN_IF_ERROR(claim.add(bytes_of(operands.back())));
    result_bytes = std::max(result_bytes, bytes_of(operands.back()));
  }
  constexpr std::size_t kCopiesToMindThresholds = 5;
  RETURN_IF_ERROR(claim.add((route.minds_thresholds ? kCopiesToMindThresholds : 1) * result_bytes));
  return operation_of(route, grid)(operands);
}

Operation Evaluation::operation_of(const Route& route, const Grid& grid) {
  const auto plain = [&](const Expr& expr) { return plain_operation_of(expr, grid); };
  if (!route.minds_thresholds) return plain(*route.expr);
  const auto rough = std::ranges::find_if(route.operands, &Route::is_rough) - route.operands.begin();
  return minding_thresholds(*route.expr, static_cast<std::size_t>(rough), plain);
}

Operation Evaluation::plain_operation_of(const Expr& expr, const Grid& grid) {
  using Operands = std::span<Matrix>;
  if (const auto* call = expr.as<Call>()) {
    return [this, call, grid,
            function = find_instant_function(call->function)](Operands arguments) -> Result<Matrix> {
      if (!arguments.empty() && arguments[0].doubt.rank > 0 &&
          function->tolerance != Tolerance::kRankErrorToo)
        return uncertified("a function of quantiles");
      return function->apply({*call, arguments, grid, query_.dialect, notes_, allowance_});
    };
  }
  if (const auto* binary = expr.as<Binary>()) {
    return [this, binary](Operands sides) {
      return apply_binary(*binary, sides[0], sides[1], query_.dialect, allowance_);
    };
  }
  if (expr.as<Negation>()) return [this](Operands one) { return negate(std::move(one[0]), query_.dialect); };
  return [steps = grid.count](Operands) { return Matrix(steps); };  // A string, which is read from its node.
}

Result<Matrix> Evaluation::parameter_of(const Route& route, const Grid& grid) {
  if (!route.expr->as<Aggregate>()->parameter) return Matrix();
  ASSIGN_OR_RETURN(Matrix parameter, evaluate(route.operands[0], grid));
  if (aggregates_with(*route.expr, AggregateOp::kQuantile)) notes_.check_quantiles(scalar_values(parameter));
  return parameter;
}

Result<Matrix> Evaluation::apply_limit(const Route& route, const Grid& grid) {
  ASSIGN_OR_RETURN(const Matrix limits, parameter_of(route, grid));
  ASSIGN_OR_RETURN(const Matrix series, evaluate(route.operands.back(), grid));
  Claim claim(&allowance_);
  RETURN_IF_ERROR(claim.resize(3 * bytes_of(series)));
  return limit_series(route.expr->as<Aggregate>()->grouping, scalar_values(limits), series,
                      !must_equal_upstream());
}

Result<Matrix> Evaluation::apply_aggregate(const Route& route, const Grid& grid) {
  const Aggregate& aggregate = *route.expr->as<Aggregate>();
  if (aggregate.op == AggregateOp::kLimitk) return apply_limit(route, grid);
  ASSIGN_OR_RETURN(const Matrix parameter, parameter_of(route, grid));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Collector> aggregator,
      make_aggregator(aggregate, grid.count, scalar_values(parameter), query_.dialect, &allowance_));
  LimitedSink sink(*aggregator, allowance_);
  const Route& inner = route.operands.back();
  ASSIGN_OR_RETURN(const Doubt doubt,
                   sets_order(*route.expr) ? stream_scattered(inner, grid, sink) : stream(inner, grid, sink));
  return sink.finish(doubt);
}

Result<Matrix> Evaluation::occupied_keys(const Route& route, const VectorMatching& matching,
                                         const Grid& grid) {
  const Aggregate by_key{.op = AggregateOp::kGroup, .grouping = {!matching.on, matching.labels}};
  ASSIGN_OR_RETURN(const std::unique_ptr<Collector> keys,
                   make_aggregator(by_key, grid.count, {}, query_.dialect));
  LimitedSink sink(*keys, allowance_);
  ASSIGN_OR_RETURN(const Doubt doubt, stream(route, grid, sink));
  return sink.finish(doubt);
}

Result<Matrix> Evaluation::apply_window(const Route& route, const Grid& grid) {
  if (route.window->is_anchored() && grid.count > 1) {
    // The window stays put, but the function depends on the step.
    std::vector<Stretch> steps;
    Claim claim(&allowance_);
    for (std::size_t step = 0; step < grid.count; ++step) {
      ASSIGN_OR_RETURN(Matrix matrix, apply_window(route, grid.slice(step, 1)));
      RETURN_IF_ERROR(allowance_.check_points(matrix.rows(), grid.count));
      RETURN_IF_ERROR(claim.add(bytes_of(matrix)));
      steps.push_back({step, std::move(matrix)});
    }
    return stitch(steps, grid.count, allowance_);
  }
  RowCollector rows(grid.count);
  LimitedSink sink(rows, allowance_);
  ASSIGN_OR_RETURN(const Doubt doubt, stream_window(route, grid, sink));
  ASSIGN_OR_RETURN(Matrix matrix, sink.finish(doubt));
  if (route.window->is_absence) return absence_of(matrix, *route.expr->as<Call>()->arguments[0]);
  return matrix;
}

}  // namespace sketchcar
