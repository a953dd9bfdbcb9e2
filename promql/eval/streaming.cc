// The part of Evaluation that gives a sink the rows of a node without holding them all.

#include <array>
#include <numeric>

#include "promql/eval/evaluation.h"
#include "promql/eval/sinks.h"
#include "promql/functions/instant_function.h"
#include "promql/functions/operators.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// Generous guesses at the scratch space of a read, of a subquery and of a MapSink, on all their threads.
constexpr std::size_t kReadBytesPerStep = 256;
constexpr std::size_t kSubqueryBytesPerStep = 32;
constexpr std::size_t kMappingRowsPerOperand = 12;

/// The operand whose values a node changes one by one, if that is all it does.
std::optional<std::size_t> mapped_operand(const Expr& expr) {
  if (const auto* binary = expr.as<Binary>()) {
    if (binary->right->type == ValueType::kScalar) return 0;
    return binary->left->type == ValueType::kScalar ? std::optional(1) : std::nullopt;
  }
  const auto* call = expr.as<Call>();
  const InstantFunction* function = call != nullptr ? find_instant_function(call->function) : nullptr;
  return expr.as<Negation>() || (function != nullptr && function->maps_values) ? std::optional(0)
                                                                               : std::nullopt;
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
  sink.expect(matrix.rows());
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

bool Evaluation::can_stream(const Route& route, const Grid& grid) const {
  if (!is_computed(route, grid) || route.takes_histograms) return false;
  if (route.window) return !route.window->is_absence && (!route.window->is_anchored() || grid.count == 1);
  if (const std::optional<std::size_t> mapped = mapped_operand(*route.expr)) {
    const Route& operand = route.operands[*mapped];
    return can_stream(operand, grid) &&
           (mapped_operand(*operand.expr) || !may_have_several_names(*operand.expr, query_.dialect));
  }
  const auto* join = route.expr->as<Binary>();
  return join != nullptr && join->op != BinaryOp::kOr && !route.minds_thresholds &&
         !failures_.need_whole_sides.contains(route.expr) &&
         can_stream(route.operands[many_side(*join)], grid);
}

Result<Doubt> Evaluation::stream(const Route& route, const Grid& grid, RowSink& sink) {
  if (can_stream(route, grid)) return pass_through(route, grid, sink);
  ASSIGN_OR_RETURN(const Matrix matrix, evaluate(route, grid));
  return pour(matrix, sink, allowance_);
}

Result<Doubt> Evaluation::pass_through(const Route& route, const Grid& grid, RowSink& sink) {
  const std::optional<std::size_t> mapped = mapped_operand(*route.expr);
  Result<Doubt> doubt = route.window ? stream_window(route, grid, sink)
                        : mapped     ? stream_mapped(route, *mapped, grid, sink)
                                     : stream_join(route, grid, sink);
  if (!doubt.ok()) return after_failure(route, doubt.error());
  return doubt;
}

Result<Doubt> Evaluation::stream_scattered(const Route& route, const Grid& grid, RowSink& sink) {
  if (can_stream(route, grid)) return pass_through(route, grid, sink);
  ASSIGN_OR_RETURN(const Matrix rows, evaluate(route, grid));
  return pour(rows, sink, allowance_, scattering_stride(rows.rows()));
}

Result<Doubt> Evaluation::stream_mapped(const Route& route, std::size_t mapped, const Grid& grid,
                                        RowSink& sink) {
  Claim claim(&allowance_);
  RETURN_IF_ERROR(claim.resize_for(kMappingRowsPerOperand * route.operands.size(), grid.count));
  std::vector<Matrix> operands(route.operands.size(), Matrix(grid.count));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (i == mapped) continue;
    ASSIGN_OR_RETURN(operands[i], evaluate(route.operands[i], grid));
  }
  const Operation operation = operation_of(route, grid);
  const auto* binary = route.expr->as<Binary>();
  MapSink mapping(operation, route.minds_thresholds ? nullptr : binary, std::move(operands), mapped,
                  binary == nullptr || drops_name(*binary, query_.dialect), sink);
  ASSIGN_OR_RETURN(const Doubt doubt, pass_through(route.operands[mapped], grid, mapping));
  return mapping.doubt(doubt);
}

Result<Doubt> Evaluation::stream_join(const Route& route, const Grid& grid, RowSink& sink) {
  const Binary& binary = *route.expr->as<Binary>();
  const std::size_t many = many_side(binary);
  std::array<Matrix, 2> sides;
  const Route& one = route.operands[1 - many];
  ASSIGN_OR_RETURN(sides[1 - many], is_set_operator(binary.op) ? occupied_keys(one, binary.matching, grid)
                                                               : evaluate(one, grid));
  Claim claim(&allowance_);
  RETURN_IF_ERROR(claim.resize(bytes_of(sides[1 - many])));
  const std::unique_ptr<JoinStream> join =
      make_join_stream(binary, sides[1 - many], query_.dialect, sink, allowance_);
  if (!join->is_plain()) {
    ASSIGN_OR_RETURN(sides[many], evaluate(route.operands[many], grid));
    RETURN_IF_ERROR(claim.add(2 * bytes_of(sides[many])));
    ASSIGN_OR_RETURN(const Matrix joined,
                     certified(route, apply_binary(binary, sides[0], sides[1], query_.dialect, allowance_)));
    RETURN_IF_ERROR(claim.resize(0));
    RETURN_IF_ERROR(allowance_.check_points(joined.rows(), grid.count));
    return pour(joined, sink, allowance_);
  }
  ASSIGN_OR_RETURN(const Doubt doubt, pass_through(route.operands[many], grid, *join));
  RETURN_IF_ERROR(allowance_.check());
  if (join->is_plain() && doubt.rank == 0 && doubt.delta == 0) return doubt;
  failures_.need_whole_sides.insert(route.expr);
  has_new_failure_ = true;
  return Error{ErrorCode::kUnsupported, "the join needs both its sides whole"};
}

Result<Doubt> Evaluation::stream_window(const Route& route, const Grid& grid, RowSink& sink,
                                        HistogramUse use) {
  const WindowCall& window = *route.window;
  Matrix parameter;
  if (window.parameter != nullptr) {
    ASSIGN_OR_RETURN(parameter, evaluate(route.operands[0], grid));
  }
  if (window.function->name == "quantile_over_time") notes_.check_quantiles(scalar_values(parameter));
  Windows windows = window.windows(grid, scalar_values(parameter), query_.dialect);
  windows.keeps_order = route.keeps_order && window.function->is_rough;
  NamingSink named(window, sink, notes_);
  Result<Doubt> doubt = route.takes_histograms ? stream_mixed(route, grid, windows, named, use)
                        : window.selector      ? read_series(route, grid, windows, named)
                                               : stream_subquery(route, windows, named);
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
  return doubt.ok() ? doubt : after_failed_read(route, windows, doubt.error());
}

Error Evaluation::after_failed_read(const Route& route, const Windows& windows, Error error) {
  if (upstream_ != nullptr && (error.code == ErrorCode::kNotCovered || error.code == ErrorCode::kInexact)) {
    failures_.failed_reads[route.expr].add(windows.ends.span());
    read_errors_.insert_or_assign(route.expr, error);
    has_new_failure_ = true;
  }
  return error;
}

}  // namespace sketchcar
