#include "promql/eval/evaluation.h"

#include "promql/eval/standing_notes.h"
#include "promql/eval/stitcher.h"
#include "promql/eval/traits.h"
#include "promql/functions/ordering.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// Past this many gaps in one node, a single request spans them all.
constexpr std::size_t kMostFetches = 4;

TimeSet bridging_gaps(const TimeSet& fetched) {
  const std::vector<TimeRange>& ranges = fetched.ranges();
  return ranges.size() <= kMostFetches ? fetched : TimeSet({ranges.front().first, ranges.back().last});
}

/// Has the root fetch those steps in `times` that need anything from upstream.
void fetch_whole(Route& root, TimeRange times) {
  if (root.repeats) {
    fetch_whole(root.operands[0], times);
    root.local_share = root.operands[0].local_share;
    return;
  }
  const TimeSet steps = steps_in(TimeSet(times), root.grid).without(root.local);
  if (steps.empty() || !root.reads_series) return;
  root.fetched.add(steps);
  const double share = static_cast<double>(root.fetched.total_length()) /
                       static_cast<double>(all_steps(root.grid).total_length());
  root.local_share = root.collision_risk == CollisionRisk::kNone ? std::min(root.local_share, 1 - share) : 0;
}

/// Whether another way to the same value might do better.
bool is_worth_another_way(const Error& error) {
  return error.code != ErrorCode::kTimeout && error.code != ErrorCode::kTooLarge;
}

}  // namespace

Evaluation::Evaluation(const Query& query, Source& source, Upstream* upstream, Allowance& allowance)
    : query_(query),
      source_(source),
      upstream_(upstream),
      allowance_(allowance),
      notes_(query.dialect.version) {}

Result<Matrix> Evaluation::run(const Grid& grid, Precision precision, double least_local_share) {
  std::optional<Error> doubt;
  // Each failure rules out something that this route relied on, so the attempts run out.
  while (true) {
    has_new_failure_ = used_upstream_ = false;
    Result<Matrix> result = attempt(grid, precision, least_local_share);
    if (!has_new_failure_)
      return result.ok() || !doubt ? std::move(result) : after_retry(*doubt, result.error());
    const bool is_in_doubt = !result.ok() && result.error().code == ErrorCode::kInexact;
    if (is_in_doubt && !doubt && precision != Precision::kExact) doubt = result.error();
  }
}

Result<Matrix> Evaluation::attempt(const Grid& grid, Precision precision, double least_local_share) {
  const Router router{source_, query_.dialect, failures_, upstream_ != nullptr, &allowance_};
  Route route = router.plan(*query_.expr, grid, precision, query_.is_instant);
  if (upstream_ != nullptr) fetch_whole(route, {query_.unsettled_from, kEndOfTime});
  RETURN_IF_ERROR(allowance_.check());
  if (upstream_ != nullptr && route.reads_series && route.local_share < least_local_share) {
    return find_gap(route).value_or(
        Error{ErrorCode::kNotCovered, "too little of what the query reads is held locally"});
  }
  result_has_histograms_ = route.has_histograms;
  if (route.has_histograms && query_.use == Query::Use::kFloats)
    return Error{ErrorCode::kUnsupported, "its values are native histograms"};
  ASSIGN_OR_RETURN(Matrix matrix, evaluate(route, grid));
  if (query_.use == Query::Use::kTable) {
    Notes standing(query_.dialect.version);
    add_standing_notes(route, /*has_values=*/true, standing);
    if (!standing.includes(notes_)) return Error{ErrorCode::kUnsupported, "a table would lose its warnings"};
  }
  if (query_.dialect.since(3, 12)) warn_of_sorts(route, notes_);
  return matrix;
}

std::optional<Error> Evaluation::find_gap(const Route& route) {
  if (!route.reads_series || route.local.contains(route.grid.span())) return std::nullopt;
  for (const Route& operand : route.operands) {
    if (std::optional<Error> gap = find_gap(operand)) return gap;
  }
  if (!route.window || route.window->selector == nullptr) return std::nullopt;
  if (const auto failed = read_errors_.find(route.expr); failed != read_errors_.end()) return failed->second;
  const WindowCall& window = *route.window;
  return source_.explain_gap(
      {*window.selector, *window.function, window.windows(route.grid, {}, query_.dialect)});
}

Result<Matrix> Evaluation::evaluate(const Route& route, const Grid& grid) {
  RETURN_IF_ERROR(allowance_.check_points(1, grid.count));
  if (route.repeats) {
    ASSIGN_OR_RETURN(const Matrix first, evaluate(route.operands[0], route.operands[0].grid));
    Claim claim(&allowance_);
    RETURN_IF_ERROR(claim.resize_for(first.rows(), grid.count));
    return repeat_step(first, grid.count);
  }
  const bool is_computed = route.tabulated.empty() && route.fetched.empty();
  ASSIGN_OR_RETURN(Matrix matrix, is_computed ? compute(route, grid) : assemble(route, grid));
  RETURN_IF_ERROR(allowance_.check_points(matrix.rows(), grid.count));
  if (route.shows_order && sets_order(*route.expr)) return put_in_order(route, matrix);
  return matrix;
}

Result<Matrix> Evaluation::assemble(const Route& route, const Grid& grid) {
  const TimeSet fetched = bridging_gaps(steps_in(route.fetched, grid));
  const TimeSet tabulated = steps_in(route.tabulated, grid).without(fetched);
  const TimeSet computed = all_steps(grid).without(fetched).without(tabulated);
  // Upstream comes last, so that a local failure wastes none of its work.
  const std::pair<const TimeSet*, decltype(&Evaluation::fetch)> ways[] = {
      {&tabulated, &Evaluation::read_table},
      {&computed, &Evaluation::compute},
      {&fetched, &Evaluation::fetch}};
  std::vector<Stretch> stretches;
  Claim claim(&allowance_);
  for (const auto& [steps, way] : ways) {
    for (const TimeRange range : steps->ranges()) {
      const Grid part = grid.within(range);
      ASSIGN_OR_RETURN(Matrix matrix, (this->*way)(route, part));
      if (matrix.steps() != part.count || (route.expr->type == ValueType::kScalar && matrix.rows() != 1)) {
        return Error{ErrorCode::kCorrupt, "a part of the answer does not have the shape asked for"};
      }
      RETURN_IF_ERROR(allowance_.check_points(matrix.rows(), grid.count));
      RETURN_IF_ERROR(claim.add(bytes_of(matrix)));
      stretches.push_back({grid.index_of(part.start), std::move(matrix)});
    }
  }
  return stitch(stretches, grid.count, allowance_);
}

Result<Matrix> Evaluation::read_table(const Route& route, const Grid& grid) {
  Result<Matrix> matrix = route.has_histograms ? source_.read_histogram_table(*route.expr, grid, histograms())
                                               : source_.read_table(*route.expr, grid, route.precision);
  if (matrix.ok()) {
    bool is_empty = true;
    for (std::size_t row = 0; row < matrix->rows() && is_empty; ++row)
      is_empty = !has_values(matrix->values(row));
    const auto is_local = [](const Route& operand) { return operand.local.contains(operand.grid.span()); };
    // The values that a note needs may have been filtered out.
    if (add_standing_notes(route, !is_empty, notes_) && is_empty && !route.operands.empty() &&
        std::ranges::all_of(route.operands, is_local))
      matrix = Error{ErrorCode::kNotCovered, "a table does not tell which notes are due"};
  }
  if (!matrix.ok() && is_worth_another_way(matrix.error())) {
    failures_.failed_tables[route.expr].add(grid.span());
    has_new_failure_ = true;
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
  RETURN_IF_ERROR(allowance_.keep(bytes_of(matrix)));
  fetched_.push_back({route.expr, grid, matrix});
  return matrix;
}

Result<Matrix> Evaluation::put_in_order(const Route& route, const Matrix& matrix) {
  Result<Matrix> ordered = order_rows(*route.expr, matrix);
  if (ordered.ok()) return ordered;
  if (route.tabulated.empty()) return after_failure(route, ordered.error());
  failures_.failed_tables[route.expr].add(route.tabulated);
  has_new_failure_ = true;
  return ordered;
}

Error Evaluation::after_failure(const Route& route, Error error) {
  if (error.code != ErrorCode::kInexact || has_new_failure_) return error;
  if (route.input_precision != Precision::kExact)
    has_new_failure_ = failures_.need_exact_input.insert(route.expr).second;
  if (route.minds_thresholds && !has_new_failure_)
    has_new_failure_ = failures_.need_order.insert(route.expr).second;
  return error;
}

Error after_retry(const Error& doubt, Error retry) {
  if (retry.code != ErrorCode::kNotCovered && retry.code != ErrorCode::kInexact) return retry;
  if (retry.message == doubt.message) return doubt;
  return make_error(ErrorCode::kInexact, "{}, and {}", doubt.message, retry.message);
}

}  // namespace sketchcar
