// The half of Evaluation that computes a node from its operands.

#include <array>
#include <numeric>

#include "promql/eval/evaluation.h"
#include "promql/eval/sinks.h"
#include "promql/eval/stitcher.h"
#include "promql/functions/instant_function.h"
#include "promql/functions/operators.h"
#include "promql/functions/ordering.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// Generous guesses at the scratch space of a read, on all its threads, and of a subquery.
constexpr std::size_t kReadBytesPerStep = 256;
constexpr std::size_t kSubqueryBytesPerStep = 32;

std::span<const double> scalar_values(const Matrix& matrix) {
  return matrix.rows() == 0 ? std::span<const double>() : matrix.row(0).values;
}

bool is_computed(const Route& route, const Grid& grid) {
  return !route.repeats && !route.tabulated.overlaps(grid.span()) && !route.fetched.overlaps(grid.span());
}

bool can_stream(const Route& route, const Grid& grid) {
  return route.window && !route.window->is_absence && (!route.window->is_anchored() || grid.count == 1) &&
         is_computed(route, grid);
}

/// Whether all that counts of its right side is which keys it has at each step.
bool filters_by_presence(const Expr& expr) {
  const auto* binary = expr.as<Binary>();
  return binary != nullptr && binary->matching.on &&
         (binary->op == BinaryOp::kAnd || binary->op == BinaryOp::kUnless);
}

/// Which operand of a join is its "many" side.
std::size_t many_side(const Binary& join) {
  return join.matching.group == VectorMatching::Group::kRight ? 1 : 0;
}

/// Rows often come in order of size, in which each would displace the leaders of a ranking. A stride of
/// about the golden ratio visits them all in an order as good as random.
std::size_t scattering_stride(std::size_t rows) {
  constexpr std::size_t kFewRows = 64;
  if (rows <= kFewRows) return 1;
  std::size_t stride = rows * 618 / 1000;
  while (std::gcd(stride, rows) != 1) ++stride;
  return stride;
}

Result<Doubt> pour(const Matrix& matrix, RowSink& sink, Allowance& allowance, std::size_t stride = 1) {
  constexpr std::size_t kRowsBetweenChecks = 256;
  Claim claim(&allowance);
  RETURN_IF_ERROR(claim.resize(bytes_of(matrix)));
  for (std::size_t i = 0, row = 0; i < matrix.rows();) {
    for (const std::size_t end = std::min(i + kRowsBetweenChecks, matrix.rows()); i < end; ++i) {
      sink.accept(matrix.labels(row), matrix.row(row));
      row = (row + stride) % matrix.rows();
    }
    RETURN_IF_ERROR(allowance.check());
  }
  return matrix.doubt;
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
  RETURN_IF_ERROR(claim.add(result_bytes));
  if (const auto* call = expr.as<Call>()) return apply_call(*call, operands, grid);
  if (const auto* binary = expr.as<Binary>()) {
    return apply_binary(*binary, std::move(operands[0]), std::move(operands[1]), query_.dialect, allowance_);
  }
  if (expr.as<Negation>()) return negate(std::move(operands[0]), query_.dialect);
  return Matrix(grid.count);  // A string, which is read from its node.
}

Result<Matrix> Evaluation::apply_aggregate(const Route& route, const Grid& grid) {
  const Aggregate& aggregate = *route.expr->as<Aggregate>();
  Matrix parameter;
  if (aggregate.parameter) {
    ASSIGN_OR_RETURN(parameter, evaluate(route.operands[0], grid));
  }
  if (aggregate.op == AggregateOp::kQuantile) notes_.check_quantiles(scalar_values(parameter));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Collector> aggregator,
      make_aggregator(aggregate, grid.count, scalar_values(parameter), query_.dialect, &allowance_));
  LimitedSink sink(*aggregator, allowance_);
  const Route& inner = route.operands.back();
  if (sets_order(*route.expr) && !can_stream(inner, grid)) {
    ASSIGN_OR_RETURN(const Matrix rows, evaluate(inner, grid));
    ASSIGN_OR_RETURN(const Doubt doubt, pour(rows, sink, allowance_, scattering_stride(rows.rows())));
    return sink.finish(doubt);
  }
  ASSIGN_OR_RETURN(const Doubt doubt, stream(inner, grid, sink));
  return sink.finish(doubt);
}

Result<Matrix> Evaluation::occupied_keys(const Route& route, const VectorMatching& matching,
                                         const Grid& grid) {
  const Aggregate by_key{.op = AggregateOp::kGroup, .grouping = {.labels = matching.labels}};
  ASSIGN_OR_RETURN(const std::unique_ptr<Collector> keys,
                   make_aggregator(by_key, grid.count, {}, query_.dialect));
  LimitedSink sink(*keys, allowance_);
  ASSIGN_OR_RETURN(const Doubt doubt, stream(route, grid, sink));
  return sink.finish(doubt);
}

Result<Matrix> Evaluation::apply_call(const Call& call, std::span<Matrix> arguments, const Grid& grid) {
  const InstantFunction& function = *find_instant_function(call.function);
  if (!arguments.empty() && arguments[0].doubt.rank > 0 && function.tolerance != Tolerance::kRankErrorToo) {
    return uncertified("a function of quantiles");
  }
  return function.apply({call, arguments, grid, query_.dialect, notes_, allowance_});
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

Result<Doubt> Evaluation::stream(const Route& route, const Grid& grid, RowSink& sink) {
  if (can_stream_join(route, grid)) return stream_join(route, grid, sink);
  if (!can_stream(route, grid)) {
    ASSIGN_OR_RETURN(const Matrix matrix, evaluate(route, grid));
    return pour(matrix, sink, allowance_);
  }
  Result<Doubt> doubt = stream_window(route, grid, sink);
  if (!doubt.ok()) return after_failure(route, doubt.error());
  return doubt;
}

bool Evaluation::can_stream_join(const Route& route, const Grid& grid) const {
  const auto* join = route.expr->as<Binary>();
  if (join == nullptr || is_set_operator(join->op) || join->left->type != ValueType::kVector ||
      join->right->type != ValueType::kVector || !is_computed(route, grid) ||
      failures_.need_whole_sides.contains(route.expr))
    return false;
  const Route& many = route.operands[many_side(*join)];
  return can_stream(many, grid) || can_stream_join(many, grid);
}

Result<Doubt> Evaluation::stream_join(const Route& route, const Grid& grid, RowSink& sink) {
  const Binary& binary = *route.expr->as<Binary>();
  const std::size_t many = many_side(binary);
  std::array<Matrix, 2> sides;
  ASSIGN_OR_RETURN(sides[1 - many], evaluate(route.operands[1 - many], grid));
  Claim claim(&allowance_);
  RETURN_IF_ERROR(claim.resize(bytes_of(sides[1 - many])));
  const std::unique_ptr<JoinStream> join =
      make_join_stream(binary, sides[1 - many], query_.dialect, sink, allowance_);
  if (!join->is_plain()) {
    ASSIGN_OR_RETURN(sides[many], evaluate(route.operands[many], grid));
    RETURN_IF_ERROR(claim.add(2 * bytes_of(sides[many])));
    ASSIGN_OR_RETURN(const Matrix joined,
                     certified(route, apply_binary(binary, std::move(sides[0]), std::move(sides[1]),
                                                   query_.dialect, allowance_)));
    RETURN_IF_ERROR(claim.resize(0));
    RETURN_IF_ERROR(allowance_.check_points(joined.rows(), grid.count));
    return pour(joined, sink, allowance_);
  }
  ASSIGN_OR_RETURN(const Doubt doubt, stream(route.operands[many], grid, *join));
  RETURN_IF_ERROR(allowance_.check());
  if (join->is_plain() && doubt.rank == 0 && doubt.delta == 0) return doubt;
  failures_.need_whole_sides.insert(route.expr);
  has_new_failure_ = true;
  return Error{ErrorCode::kUnsupported, "the join needs both its sides whole"};
}

Result<Doubt> Evaluation::stream_window(const Route& route, const Grid& grid, RowSink& sink) {
  const WindowCall& window = *route.window;
  Matrix parameter;
  if (window.parameter != nullptr) {
    ASSIGN_OR_RETURN(parameter, evaluate(route.operands[0], grid));
  }
  if (window.function->name == "quantile_over_time") notes_.check_quantiles(scalar_values(parameter));
  const Windows windows = window.windows(grid, scalar_values(parameter), query_.dialect);
  NamingSink named(window, sink, notes_);
  Result<Doubt> doubt =
      window.selector ? read_series(route, grid, windows, named) : stream_subquery(route, windows, named);
  if (doubt.ok() && named.saw_collision()) return duplicate_labels_error();
  return doubt;
}

Result<Doubt> Evaluation::stream_subquery(const Route& route, const Windows& windows, RowSink& sink) {
  const Grid inner = route.window->inner_grid(windows);
  if (inner.count == 0) return Doubt{};
  if (route.operands.back().grid.count > kMostSteps) {
    return make_error(ErrorCode::kTooLarge, "a subquery has more than {} steps", kMostSteps);
  }
  RETURN_IF_ERROR(allowance_.check_points(1, inner.count));
  Claim scratch(&allowance_);
  RETURN_IF_ERROR(scratch.resize(inner.count * kSubqueryBytesPerStep));
  SubquerySink windowed(*route.window->function, windows, inner, sink, allowance_);
  ASSIGN_OR_RETURN(const Doubt doubt, stream(route.operands.back(), inner, windowed));
  RETURN_IF_ERROR(allowance_.check());
  return windowed.doubt(doubt);
}

Result<Doubt> Evaluation::read_series(const Route& route, const Grid& grid, const Windows& windows,
                                      RowSink& sink) {
  const SeriesRead request{*route.window->selector, *route.window->function, windows, &allowance_};
  if (!route.partly_local.contains(grid.span())) return source_.explain_gap(request);
  Claim scratch(&allowance_);
  RETURN_IF_ERROR(scratch.resize(grid.count * kReadBytesPerStep));
  Result<Doubt> doubt = source_.read(request, route.input_precision, sink);
  if (doubt.ok() || upstream_ == nullptr) return doubt;
  if (doubt.error().code == ErrorCode::kNotCovered || doubt.error().code == ErrorCode::kInexact) {
    failures_.failed_reads[route.expr].add(windows.ends.span());
    read_errors_.insert_or_assign(route.expr, doubt.error());
    has_new_failure_ = true;
  }
  return doubt;
}

}  // namespace sketchcar
