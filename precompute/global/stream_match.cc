#include "precompute/global/stream_match.h"

#include "precompute/global/window_shape.h"
#include "promql/eval/evaluator.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

bool can_serve(const StreamPlan& stream, const WindowFunction& function) {
  if (function.name == "quantile_over_time") return stream.sketch.family != Family::kExact;
  return function.from_summary != nullptr && !function.reads_stale_markers &&
         (function.parts & ~stream.parts) == 0;
}

/// A hub whose edges have sent every unit, and have no series.
class EmptyHub final : public Source {
 public:
  EmptyHub(const StreamsById& streams, const Dialect& dialect) : matcher_(streams), dialect_(dialect) {}

  TimeSet readable(const SeriesRead& request) override { return times_of(matcher_.for_read(request)); }
  Result<Doubt> read(const SeriesRead& request, Precision, RowSink&) override {
    if (readable(request).empty()) return no_stream_for(request);
    return Doubt();
  }
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override {
    const std::optional<MeanParts> mean = mean_parts_of(expr);
    return times_of(matcher_.for_value(mean ? *mean->sum : expr, grid, precision, dialect_));
  }
  Result<Matrix> read_table(const Expr&, const Grid& grid, Precision) override { return Matrix(grid.count); }
  Error explain_gap(const SeriesRead& request) override {
    return make_error(ErrorCode::kUnsupported, "edges cannot precompute {} of {} as this query uses it",
                      request.function.name, to_promql(request.selector));
  }

 private:
  static TimeSet times_of(const std::vector<StreamMatch>& matches) {
    const auto serves = [](const StreamMatch& match) { return match.view_for({}).has_value(); };
    return std::ranges::any_of(matches, serves) ? TimeSet(kAllTime) : TimeSet();
  }

  const StreamMatcher matcher_;
  const Dialect dialect_;
};

}  // namespace

std::optional<TableView> StreamMatch::view_for(const std::vector<std::string>& external_labels) const {
  if (wanted == nullptr) return TableView{filters};
  return view_of({.expr = keeping_apart(stream->expr, external_labels), .sketch = stream->sketch}, *wanted);
}

StreamMatcher::StreamMatcher(const StreamsById& streams) {
  for (const auto& [id, stream] : streams) entries_.push_back({id, &stream, table_key(*stream.expr)});
}

std::vector<StreamMatch> StreamMatcher::points_of(const ExprPtr& expr, const Grid& grid,
                                                  Precision precision) const {
  std::vector<StreamMatch> matches;
  const std::string wanted_key = table_key(*expr);
  for (const auto& [id, stream, key] : entries_) {
    const bool is_aligned =
        grid.start % stream->length == 0 && (grid.count <= 1 || grid.step % stream->length == 0);
    if (stream->kind != StreamKind::kPoints || !is_aligned || key != wanted_key) continue;
    if (precision == Precision::kExact && stream->sketch.family != Family::kExact) continue;
    matches.push_back({id, stream, {.ends = grid}, expr});
  }
  return matches;
}

std::vector<StreamMatch> StreamMatcher::for_read(const SeriesRead& request) const {
  const Windows& windows = request.windows;
  if (&request.function == &instant_value()) {
    return points_of(make_expr(VectorSelector{request.selector}), windows.ends, Precision::kExact);
  }
  std::vector<StreamMatch> matches;
  if (request.function.name == "present_over_time") {
    matches = points_of(over_range("present_over_time", request.selector, windows.length), windows.ends,
                        Precision::kExact);
  }
  for (const auto& [id, stream, key] : entries_) {
    if (stream->kind != StreamKind::kSeriesWindows || !can_serve(*stream, request.function)) continue;
    const Selector* held = filterable_selector(*stream->expr);
    if (held == nullptr || held->metric_names() != request.selector.metric_names()) continue;
    matches.push_back({id, stream, windows, nullptr, request.selector.matchers});
  }
  return matches;
}

std::vector<StreamMatch> StreamMatcher::for_value(const Expr& expr, const Grid& grid, Precision precision,
                                                  const Dialect& dialect) const {
  std::vector<StreamMatch> matches = points_of(std::make_shared<const Expr>(expr), grid, precision);
  const std::optional<WindowShape> shape = window_shape_of(expr);
  if (!shape) return matches;
  const Millis offset = shape->range->shift.offset;
  const Windows windows{
      .ends = grid.shifted(-offset), .length = shape->range->range, .offset = offset, .dialect = dialect};
  for (const auto& [id, stream, key] : entries_) {
    if (stream->kind == StreamKind::kGroupWindows && !shape->counts_groups) {
      const ExprPtr wanted = shape->stream_expr(stream->length);
      if (table_key(*wanted) == key && can_serve(*stream, *shape->function)) {
        matches.push_back({id, stream, windows, wanted});
      }
    } else if (stream->kind == StreamKind::kSketchWindows && precision != Precision::kExact &&
               (shape->counts_groups || shape->aggregate->op == AggregateOp::kSum) &&
               to_promql(*shape->stream_expr(stream->length)) == to_promql(*stream->expr)) {
      matches.push_back({id, stream, windows});
    }
  }
  return matches;
}

std::optional<MeanParts> mean_parts_of(const Expr& expr) {
  const auto* mean = expr.as<Aggregate>();
  if (mean == nullptr || mean->op != AggregateOp::kAvg) return std::nullopt;
  const auto with_op = [mean](AggregateOp op) {
    return make_expr(Aggregate{op, mean->grouping, nullptr, mean->inner});
  };
  return MeanParts{with_op(AggregateOp::kSum), with_op(AggregateOp::kCount)};
}

Error no_stream_for(const SeriesRead& request) {
  return make_error(ErrorCode::kNotCovered,
                    "the hub holds nothing that gives this query's reading of {} at these times; it answers "
                    "the queries of its plan, on their steps or from a boundary of their windows",
                    to_promql(request.selector));
}

Status check_answerable(const StreamsById& streams, const ExprPtr& expr, Millis step,
                        const AccuracyTarget& target, const Dialect& dialect) {
  EmptyHub hub(streams, dialect);
  const Query query{.expr = expr, .grid = {0, step, 2}, .dialect = dialect, .target = target};
  const Result<Answer> answer = evaluate(query, hub, nullptr);
  return answer.ok() ? Status() : answer.error();
}

}  // namespace sketchcar
