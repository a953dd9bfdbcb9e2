#include "precompute/global/copy_source.h"

#include "precompute/global/summaries/summary.h"
#include "precompute/global/windows/pane_reader.h"
#include "precompute/global/windows/window_shape.h"
#include "precompute/leaves.h"
#include "precompute/tables/histogram_rows.h"
#include "promql/eval/evaluator.h"
#include "promql/eval/route.h"
#include "promql/functions/aggregator.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

bool can_serve(const PartPlan& plan, const WindowFunction& function) {
  if (function.name == "quantile_over_time") return plan.sketch.family != Family::kExact;
  return function.from_summary != nullptr && !function.reads_stale_markers &&
         (function.parts & ~plan.parts) == 0;
}

bool has_width(const Matrix& values) {
  for (std::size_t index = 0; index < values.rows() && !values.is_exact(); ++index) {
    const Row row = values.row(index);
    if (!std::ranges::equal(row.low, row.high, std::not_fn(std::less()))) return true;
  }
  return false;
}

Error not_pushed() { return {ErrorCode::kNotCovered, "it has not pushed that"}; }

/// The expression whose rows stand for `part` where no stream has its cells, if one does.
ExprPtr rows_for(const PartPlan& part) {
  const Summary* const summary = summary_of(part);
  const std::vector<ExprPtr> inputs =
      summary != nullptr ? summary->inputs(*part.expr) : std::vector{part.expr};
  return inputs.size() == 1 ? inputs[0] : nullptr;
}

/// Gives the aggregation of finer groups of itself to `fill`.
Result<Matrix> regroup(Aggregate aggregate, std::size_t steps, const Dialect& dialect,
                       absl::FunctionRef<Result<Doubt>(RowSink&)> fill) {
  if (aggregate.op == AggregateOp::kCount) aggregate.op = AggregateOp::kSum;
  ASSIGN_OR_RETURN(const std::unique_ptr<Collector> groups, make_aggregator(aggregate, steps, {}, dialect));
  ASSIGN_OR_RETURN(const Doubt doubt, fill(*groups));
  return groups->finish(doubt);
}

}  // namespace

CopySource::CopySource(const EdgeCopy& copy, const PartPlan& part, const Dialect& dialect, bool is_alive,
                       bool takes_doubted)
    : dialect_(dialect), is_alive_(is_alive), takes_doubted_(takes_doubted) {
  for (const auto& [id, stream] : copy.streams()) {
    if (stream.plan().site == part.site && stream.plan().is_released == part.is_released)
      streams_.push_back(&stream);
  }
}

void CopySource::consider(Match match, const Grid& grid, Match& best) const {
  const Millis length = match.stream->plan().length;
  const Grid& ends = match.windows.ends;
  const Millis offset = grid.start - ends.start;
  const TimeSet held = match.stream->times(is_alive_, takes_doubted_);
  if (match.stream->plan().kind == PartKind::kPoints) {
    if (ends.start % length != 0 || (ends.count > 1 && ends.step % length != 0)) return;
    match.steps = steps_in(held.moved(offset, offset), grid);
  } else {
    // Before Prometheus 3, a range that is to start after a boundary is a millisecond shorter.
    const Millis span = match.windows.length;
    for (std::size_t step = 0; step < ends.count; ++step) {
      const Millis end = ends.at(step);
      const bool is_on_boundary =
          (end - span) % length == 0 || (end - dialect_.reach(span) - 1) % length == 0;
      if (is_on_boundary && held.contains(match.windows.at(step)))
        match.steps.add({grid.at(step), grid.at(step) + grid.step - 1});
    }
  }
  if (match.steps.total_length() > best.steps.total_length()) best = std::move(match);
}

CopySource::Match CopySource::match_read(const SeriesRead& request) const {
  Match best;
  for (const StreamCopy* stream : streams_) {
    const PartPlan& plan = stream->plan();
    if (plan.kind != PartKind::kSeriesWindows || !can_serve(plan, request.function)) continue;
    const Selector* held = filterable_selector(*plan.expr);
    if (held != nullptr && held->metric_names() == request.selector.metric_names())
      consider({stream, {request.selector.matchers}, request.windows}, request.windows.ends, best);
  }
  return best;
}

CopySource::Match CopySource::match_value(const Expr& expr, const Grid& grid) const {
  Match best;
  const auto consider_points = [&](const Expr& wanted, const Grid& times) {
    const std::string key = table_key(wanted);
    for (const StreamCopy* stream : streams_) {
      const PartPlan& plan = stream->plan();
      if (plan.kind != PartKind::kPoints || stream->key() != key || summary_of(plan) != nullptr) continue;
      if (std::optional<TableView> view = view_of({.expr = plan.expr}, wanted))
        consider({stream, *std::move(view), {.ends = times}}, grid, best);
    }
  };
  consider_points(expr, grid);
  const auto* vector = expr.as<VectorSelector>();
  if (vector != nullptr && vector->shift.anchor == TimeShift::Anchor::kNone && vector->shift.offset != 0)
    consider_points(*make_expr(VectorSelector{vector->selector}), grid.shifted(-vector->shift.offset));
  consider_windows(expr, grid, /*wants_cells=*/false, best);
  return best;
}

void CopySource::consider_windows(const Expr& expr, const Grid& grid, bool wants_cells, Match& best) const {
  const std::optional<WindowShape> shape = window_shape_of(expr);
  if (!shape || shape->counts_groups != wants_cells) return;
  const Millis offset = shape->range->shift.offset;
  const Windows windows{
      .ends = grid.shifted(-offset), .length = shape->range->range, .offset = offset, .dialect = dialect_};
  for (const StreamCopy* stream : streams_) {
    const PartPlan& plan = stream->plan();
    if (plan.kind != PartKind::kGroupWindows && plan.kind != PartKind::kSketchWindows) continue;
    const ExprPtr wanted = shape->stream_expr(plan.length);
    if (plan.kind == PartKind::kSketchWindows) {
      if ((wants_cells || shape->aggregate->op == AggregateOp::kSum) &&
          to_promql(*wanted) == to_promql(*plan.expr))
        consider({stream, {}, windows}, grid, best);
    } else if (!wants_cells && table_key(*wanted) == stream->key() && can_serve(plan, *shape->function)) {
      if (std::optional<TableView> view = view_of({.expr = plan.expr}, *wanted))
        consider({stream, *std::move(view), windows, {}, wanted}, grid, best);
    }
  }
}

CopySource::Match CopySource::match_cells(const PartPlan& part, const Grid& grid) const {
  Match best;
  const Summary* const summary = summary_of(part);
  if (summary == nullptr) return best;
  const std::string key = table_key(*part.expr);
  for (const StreamCopy* stream : streams_) {
    const PartPlan& plan = stream->plan();
    if (stream->key() != key || summary_of(plan) != summary) continue;
    std::optional<TableView> view;
    if (to_promql(*plan.expr) == to_promql(*part.expr)) {
      view.emplace();
    } else if (plan.sketch.heavy_keys == 0 && plan.sketch.family != Family::kTheta) {
      view = view_of({.expr = plan.expr, .sketch = plan.sketch}, *part.expr);
    }
    if (view) consider({stream, *std::move(view), {.ends = grid}}, grid, best);
  }
  if (part.sketch.family == Family::kHll) consider_windows(*part.expr, grid, /*wants_cells=*/true, best);
  return best;
}

std::optional<SketchParams> CopySource::sketch_of(const PartPlan& part, const Grid& grid) const {
  const Match cells = match_cells(part, grid);
  return cells.stream != nullptr ? std::optional(cells.stream->plan().sketch) : std::nullopt;
}

TimeSet CopySource::times_of(const PartPlan& part, const Grid& grid) {
  if (const Match cells = match_cells(part, grid); cells.stream != nullptr) return cells.steps;
  const ExprPtr rows = rows_for(part);
  return rows ? steps_in(local_times(*rows, grid, dialect_, *this, Precision::kMayApproximate), grid)
              : TimeSet();
}

Result<Piece> CopySource::read_part(const PartPlan& part, const Grid& grid, Precision precision) {
  const bool has_summary = summary_of(part) != nullptr;
  if (const Match cells = match_cells(part, grid); cells.stream != nullptr) {
    if (!cells.steps.contains(grid.span())) return not_pushed();
    if (cells.stream->plan().kind == PartKind::kPoints) return cells.stream->read(cells.view, grid);
    ASSIGN_OR_RETURN(Piece piece, read_sketch_windows(*cells.stream, cells.windows));
    piece.grid = grid;
    return piece;
  }
  Query query{.expr = rows_for(part), .grid = grid, .dialect = dialect_};
  if (!query.expr) return not_pushed();
  if (precision != Precision::kExact && !has_summary) query.target = {AccuracyTarget::kUnconstrained, 1, 1};
  ASSIGN_OR_RETURN(Answer answer, evaluate(query, *this, nullptr));
  return Piece{grid, answer.histograms ? split_histograms(answer.matrix, *answer.histograms)
                                       : std::move(answer.matrix)};
}

TimeSet CopySource::readable(const SeriesRead& request) { return match_read(request).steps; }

Result<Doubt> CopySource::read(const SeriesRead& request, Precision precision, RowSink& sink) {
  const Match match = match_read(request);
  if (!match.steps.contains(request.windows.ends.span())) return not_pushed();
  return read_panes(*match.stream, match.view, request.function, request.windows, precision, sink);
}

bool CopySource::has_histograms(const Selector& selector) {
  const auto is_same_metric = [&](const Leaf& leaf) {
    return leaf.selector->metric_names() == selector.metric_names();
  };
  return std::ranges::any_of(streams_, [&](const StreamCopy* stream) {
    return stream->has_histograms() &&
           std::ranges::any_of(leaves_of(*stream->plan().expr, kMinute, {}), is_same_metric);
  });
}

TimeSet CopySource::tabulated(const Expr& expr, const Grid& grid, Precision /*precision*/) {
  return match_value(expr, grid).steps;
}

Result<Matrix> CopySource::read_table(const Expr& expr, const Grid& grid, Precision precision) {
  const Match match = match_value(expr, grid);
  if (!match.steps.contains(grid.span())) return not_pushed();
  const StreamCopy& stream = *match.stream;
  if (stream.plan().kind == PartKind::kGroupWindows) {
    // The aggregation commutes with the function, so the groups can stand in for their series.
    const WindowShape shape = *window_shape_of(expr);
    return regroup(*shape.aggregate, grid.count, dialect_, [&](RowSink& sink) {
      return read_panes(stream, match.view, *shape.function, match.windows, precision, sink);
    });
  }
  const bool is_points = stream.plan().kind == PartKind::kPoints;
  ASSIGN_OR_RETURN(Piece piece, is_points ? stream.read(match.view, match.windows.ends)
                                          : read_sketch_windows(stream, match.windows));
  if (piece.has_histograms()) return not_pushed();
  if (precision == Precision::kExact && (!is_points || has_width(piece.values)))
    return Error{ErrorCode::kInexact, "it has pushed that only within a bound"};
  if (!match.view.regrouping) return std::move(piece.values);
  return regroup(*match.view.aggregate, grid.count, dialect_, [&](RowSink& sink) {
    for (std::size_t row = 0; row < piece.values.rows(); ++row)
      sink.accept(piece.values.labels(row), piece.values.row(row));
    return Doubt();
  });
}

Result<Matrix> CopySource::read_histogram_table(const Expr& expr, const Grid& grid,
                                                HistogramWorkspace& workspace) {
  const Match match = match_value(expr, grid);
  if (!match.steps.contains(grid.span()) || match.stream->plan().kind != PartKind::kPoints)
    return not_pushed();
  const Matrix rows = match.stream->read(match.view, match.windows.ends).values;
  if (has_width(rows)) return not_pushed();
  return join_histograms(rows, match.view, workspace);
}

Error CopySource::explain_gap(const SeriesRead& /*request*/) { return not_pushed(); }

}  // namespace sketchcar
