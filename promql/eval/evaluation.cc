#include "promql/eval/evaluation.h"

#include "promql/eval/sinks.h"
#include "promql/eval/stitcher.h"
#include "promql/eval/traits.h"
#include "promql/functions/ordering.h"

namespace sketchcar {
namespace {

/// Past this many gaps in one node, a single request spans them all.
constexpr std::size_t kMostFetches = 4;

TimeSet bridging_gaps(const TimeSet& fetched) {
  const std::vector<TimeRange>& ranges = fetched.ranges();
  return ranges.size() <= kMostFetches ? fetched : TimeSet({ranges.front().first, ranges.back().last});
}

/// Whether another way to the same value might do better.
bool is_worth_another_way(const Error& error) {
  return error.code != ErrorCode::kTimeout && error.code != ErrorCode::kTooLarge;
}

}  // namespace

Evaluation::Evaluation(const Query& query, Source& source, Upstream* upstream)
    : query_(query), source_(source), upstream_(upstream), notes_(query.dialect.version) {}

Result<Matrix> Evaluation::run(const Grid& grid, Precision precision, double least_local_share) {
  const Router router{source_, query_.dialect, setbacks_, upstream_ != nullptr};
  // Each setback rules out something that this route relied on, so the attempts run out.
  while (true) {
    has_new_setback_ = used_upstream_ = false;
    const Route route = router.plan(*query_.expr, grid, precision, query_.is_instant);
    if (upstream_ != nullptr && route.reads_series && route.local_share < least_local_share) {
      return Error{ErrorCode::kNotCovered, "too little of what the query reads is held locally"};
    }
    Result<Matrix> result = evaluate(route, grid);
    if (!has_new_setback_) return result;
  }
}

Result<Matrix> Evaluation::evaluate(const Route& route, const Grid& grid) {
  RETURN_IF_ERROR(check_limits(query_, 1, grid.count));
  if (route.repeats) {
    ASSIGN_OR_RETURN(const Matrix first, evaluate(route.operands[0], route.operands[0].grid));
    RETURN_IF_ERROR(check_limits(query_, first.rows(), grid.count));
    return repeat_step(first, grid.count);
  }
  const bool is_computed = route.tabulated.empty() && route.fetched.empty();
  ASSIGN_OR_RETURN(Matrix matrix, is_computed ? compute(route, grid) : assemble(route, grid));
  RETURN_IF_ERROR(check_limits(query_, matrix.rows(), grid.count));
  if (route.shows_order && sets_order(*route.expr)) return put_in_order(route, matrix);
  return matrix;
}

Result<Matrix> Evaluation::assemble(const Route& route, const Grid& grid) {
  const TimeSet fetched = bridging_gaps(steps_in(route.fetched, grid));
  const TimeSet tabulated = steps_in(route.tabulated, grid).without(fetched);
  const TimeSet computed = steps_in(TimeSet(kAllTime), grid).without(fetched).without(tabulated);
  // Upstream comes last, so that a local failure wastes none of its work.
  const std::pair<const TimeSet*, decltype(&Evaluation::fetch)> ways[] = {
      {&tabulated, &Evaluation::read_table},
      {&computed, &Evaluation::compute},
      {&fetched, &Evaluation::fetch}};
  std::vector<Stretch> stretches;
  for (const auto& [steps, way] : ways) {
    for (const TimeRange range : steps->ranges()) {
      const Grid part = grid.within(range);
      ASSIGN_OR_RETURN(Matrix matrix, (this->*way)(route, part));
      if (matrix.steps() != part.count || (route.expr->type == ValueType::kScalar && matrix.rows() != 1)) {
        return Error{ErrorCode::kCorrupt, "a part of the answer does not have the shape asked for"};
      }
      RETURN_IF_ERROR(check_limits(query_, matrix.rows(), grid.count));
      stretches.push_back({grid.index_of(part.start), std::move(matrix)});
    }
  }
  return stitch(stretches, grid.count);
}

Result<Matrix> Evaluation::read_table(const Route& route, const Grid& grid) {
  Result<Matrix> matrix = source_.read_table(*route.expr, grid, route.precision);
  if (!matrix.ok() && is_worth_another_way(matrix.error())) {
    setbacks_.failed_tables[route.expr].add(grid.span());
    has_new_setback_ = true;
  }
  return matrix;
}

Result<Matrix> Evaluation::fetch(const Route& route, const Grid& grid) {
  if (route.shows_order && inherits_order(*route.expr)) {
    return Error{ErrorCode::kNotCovered,
                 "the order of the result depends on series that are not held locally"};
  }
  used_upstream_ = true;
  for (const Fetched& earlier : fetched_) {
    if (earlier.expr == route.expr && earlier.grid == grid) return earlier.matrix;
  }
  ASSIGN_OR_RETURN(Matrix matrix, upstream_->evaluate(*route.expr, grid));
  fetched_.push_back({route.expr, grid, matrix});
  return matrix;
}

Result<Matrix> Evaluation::put_in_order(const Route& route, const Matrix& matrix) {
  Result<Matrix> ordered = order_by_value(*route.expr, matrix);
  if (ordered.ok()) return ordered;
  if (route.tabulated.empty()) return after_failure(route, ordered.error());
  setbacks_.failed_tables[route.expr].add(route.tabulated);
  has_new_setback_ = true;
  return ordered;
}

Error Evaluation::after_failure(const Route& route, Error error) {
  if (error.code == ErrorCode::kInexact && !has_new_setback_ && route.input_precision != Precision::kExact) {
    has_new_setback_ = setbacks_.need_exact_input.insert(route.expr).second;
  }
  return error;
}

}  // namespace sketchcar
