#include "precompute/global/hub_source.h"

#include "precompute/global/window_shape.h"
#include "precompute/leaves.h"
#include "promql/eval/route.h"
#include "promql/functions/aggregator.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

/// Edges send a sum and a count, since means do not merge.
const Aggregate* as_mean(const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  return aggregate != nullptr && aggregate->op == AggregateOp::kAvg ? aggregate : nullptr;
}

ExprPtr with_op(Aggregate aggregate, AggregateOp op) {
  aggregate.op = op;
  return make_expr(std::move(aggregate));
}

std::optional<TableView> view_at(const EdgeCopy& edge, const StreamPlan& stream, const ExprPtr& held,
                                 const Expr& query) {
  return view_of({.expr = keeping_apart(held, edge.external_labels()), .sketch = stream.sketch}, query);
}

bool can_serve(const StreamPlan& stream, const WindowFunction& function) {
  if (function.name == "quantile_over_time") return stream.sketch.family != Family::kExact;
  return function.from_summary != nullptr && !function.reads_stale_markers &&
         (function.parts & ~stream.parts) == 0;
}

bool covers(const TimeSet& times, const Grid& grid) {
  return steps_in(times, grid) == steps_in(TimeSet(kAllTime), grid);
}

/// Returns false unless both have the same rows, present at the same steps.
bool divide_rows(Matrix& sums, const Matrix& counts) {
  RowIndex index;
  for (std::size_t row = 0; row < counts.rows(); ++row) index.find_or_add(counts.labels(row));
  for (std::size_t row = 0; row < sums.rows(); ++row) {
    const std::optional<std::size_t> match = index.find(sums.labels(row));
    if (!match) return false;
    for (std::size_t step = 0; step < sums.steps(); ++step) {
      double& value = sums.values(row)[step];
      const double count = counts.row(*match).values[step];
      if (is_absent(value) != is_absent(count)) return false;
      if (!is_absent(value)) value /= count;
    }
  }
  return sums.rows() == counts.rows();
}

Windows windows_of(const WindowShape& shape, const Grid& grid, const Dialect& dialect) {
  const Millis offset = shape.range->shift.offset;
  return {.ends = grid.shifted(-offset), .length = shape.range->range, .offset = offset, .dialect = dialect};
}

}  // namespace

HubSource::Offer HubSource::offer_of(std::uint64_t id, const Grid& asked, std::optional<Millis> reach,
                                     const ViewOf& view_for) {
  Offer offer{&hub_.streams.at(id)};
  const Millis to_window = reach ? 1 - offer.stream->length : 0;
  TimeSet from_all(kAllTime);
  for (const auto& [name, edge] : hub_.edges) {
    const StreamCopy* copy = edge.copy.find(id);
    std::optional<TableView> view = copy != nullptr ? view_for(edge.copy) : std::nullopt;
    TimeSet times;
    if (view) {
      // What a dead edge had not yet seen will not come.
      const Millis until = hub_.is_alive(edge) ? edge.copy.times().until : edge.copy.times().front;
      times = copy->open_units.moved(to_window, to_window).clipped({kStartOfTime, until});
      times.add(copy->final_units.moved(to_window, to_window));
      times = times.moved(reach.value_or(0), 0);
      offer.times.add(times);
      offer.edges.push_back({&name, &edge.copy, copy, times, *std::move(view)});
    }
    from_all = from_all.intersection(times);
    const TimeSet lacking = steps_in(TimeSet(kAllTime).without(times), asked);
    if (hub_.options.declines_partial && !lacking.empty() && !refusal_) {
      refusal_ =
          Error{ErrorCode::kNotCovered, describe_lack(name, asked.within(lacking.ranges().front()).span())};
    }
  }
  if (hub_.options.declines_partial) offer.times = from_all;
  return offer;
}

void HubSource::add_point_offers(const Expr& expr, const Grid& grid, Precision precision,
                                 std::vector<Offer>& offers) {
  const std::string key = table_key(expr);
  for (const auto& [id, stream] : hub_.streams) {
    const bool is_aligned =
        grid.start % stream.length == 0 && (grid.count <= 1 || grid.step % stream.length == 0);
    if (stream.kind != StreamKind::kPoints || !is_aligned || hub_.point_keys.at(id) != key) continue;
    if (precision == Precision::kExact && stream.sketch.family != Family::kExact) continue;
    Offer offer = offer_of(id, grid, std::nullopt,
                           [&](const EdgeCopy& edge) { return view_at(edge, stream, stream.expr, expr); });
    if (!offer.edges.empty()) offers.push_back(std::move(offer));
  }
}

std::vector<HubSource::Offer> HubSource::offers_for(const SeriesRead& request) {
  std::vector<Offer> offers;
  const Windows& windows = request.windows;
  if (&request.function == &instant_value()) {
    add_point_offers(*make_expr(VectorSelector{request.selector}), windows.ends, Precision::kExact, offers);
    return offers;
  }
  for (const auto& [id, stream] : hub_.streams) {
    if (stream.kind != StreamKind::kSeriesWindows || !can_serve(stream, request.function)) continue;
    if (filterable_selector(*stream.expr)->metric_names() != request.selector.metric_names()) continue;
    offers.push_back(offer_of(id, windows.ends, dialect_.reach(windows.length),
                              [&](const EdgeCopy&) { return TableView{request.selector.matchers}; }));
  }
  return offers;
}

std::vector<HubSource::Offer> HubSource::offers_for(const Expr& expr, const Grid& grid, Precision precision) {
  std::vector<Offer> offers;
  add_point_offers(expr, grid, precision, offers);
  const std::optional<WindowShape> shape = window_shape_of(expr);
  if (!shape) return offers;
  const Windows windows = windows_of(*shape, grid, dialect_);
  for (const auto& [id, stream] : hub_.streams) {
    const bool is_sketch = stream.kind == StreamKind::kSketchWindows;
    if (is_sketch ? precision == Precision::kExact : stream.kind != StreamKind::kGroupWindows) continue;
    const ExprPtr wanted = shape->stream_expr(stream.length);
    const bool matches = is_sketch ? to_promql(*wanted) == to_promql(*stream.expr) &&
                                         (shape->counts_groups || shape->aggregate->op == AggregateOp::kSum)
                                   : !shape->counts_groups && table_key(*wanted) == table_key(*stream.expr) &&
                                         can_serve(stream, *shape->function);
    if (!matches) continue;
    offers.push_back(offer_of(id, windows.ends, dialect_.reach(windows.length), [&](const EdgeCopy& edge) {
      return is_sketch ? TableView() : view_at(edge, stream, stream.expr, *wanted);
    }));
  }
  return offers;
}

TimeSet HubSource::readable(const SeriesRead& request) {
  TimeSet best;
  for (const Offer& offer : offers_for(request)) {
    TimeSet times = offer.times.clipped(request.windows.ends.span());
    if (times.total_length() > best.total_length()) best = std::move(times);
  }
  return best;
}

Result<Doubt> HubSource::read(const SeriesRead& request, Precision precision, RowSink& sink) {
  const Grid& ends = request.windows.ends;
  Error failure = explain_gap(request);
  for (const Offer& offer : offers_for(request)) {
    if (!covers(offer.times, ends) ||
        (precision == Precision::kExact && request.function.from_summary == nullptr))
      continue;
    // Another stream may yet be tried, so no row is given until all are certain.
    Result<Matrix> rows = Matrix(ends.count);
    if (offer.stream->kind == StreamKind::kPoints) {
      rows = read_points(*offer.stream, offer.edges, *offer.stream->expr, ends);
    } else if (const Result<Doubt> doubt = read_panes(*offer.stream, offer.edges, request.function,
                                                      request.windows, precision, *rows);
               doubt.ok()) {
      rows->doubt = *doubt;
    } else {
      rows = doubt.error();
    }
    if (!rows.ok()) {
      refusal_ = failure = rows.error();
      continue;
    }
    note_lacking(offer, ends);
    for (std::size_t row = 0; row < rows->rows(); ++row) sink.accept(rows->labels(row), rows->row(row));
    return rows->doubt;
  }
  return failure;
}

TimeSet HubSource::tabulated(const Expr& expr, const Grid& grid, Precision precision) {
  if (const Aggregate* mean = as_mean(expr)) {
    return tabulated(*with_op(*mean, AggregateOp::kSum), grid, precision)
        .intersection(tabulated(*with_op(*mean, AggregateOp::kCount), grid, precision));
  }
  TimeSet best;
  for (const Offer& offer : offers_for(expr, grid, precision)) {
    const bool is_points = offer.stream->kind == StreamKind::kPoints;
    const Millis offset = is_points ? 0 : window_shape_of(expr)->range->shift.offset;
    TimeSet times = steps_in(offer.times.moved(offset, offset), grid);
    // Points are exact on any range, where windows must be cut at most steps.
    if (times.total_length() > best.total_length() && (is_points || best.empty())) best = std::move(times);
  }
  return best;
}

Result<Matrix> HubSource::read_table(const Expr& expr, const Grid& grid, Precision precision) {
  if (const Aggregate* mean = as_mean(expr)) return read_mean(*mean, grid, precision);
  Error failure{ErrorCode::kNotCovered, "no stream holds these times"};
  for (const Offer& offer : offers_for(expr, grid, precision)) {
    const bool is_points = offer.stream->kind == StreamKind::kPoints;
    const Grid asked = is_points ? grid : windows_of(*window_shape_of(expr), grid, dialect_).ends;
    if (!covers(offer.times, asked)) continue;
    Result<Matrix> result = read_offer(offer, expr, grid, precision);
    if (result.ok()) {
      note_lacking(offer, asked);
      return result;
    }
    refusal_ = failure = result.error();
  }
  return failure;
}

Result<Matrix> HubSource::read_offer(const Offer& offer, const Expr& expr, const Grid& grid,
                                     Precision precision) {
  const StreamPlan& stream = *offer.stream;
  if (stream.kind == StreamKind::kPoints) return read_points(stream, offer.edges, expr, grid);
  const WindowShape shape = *window_shape_of(expr);
  const Windows windows = windows_of(shape, grid, dialect_);
  if (stream.kind == StreamKind::kSketchWindows) return read_sketches(stream, offer.edges, windows);
  // The aggregation commutes with the function, so each edge's groups can stand in for its series.
  ASSIGN_OR_RETURN(const auto collector, make_aggregator(*shape.aggregate, grid.count, {}, dialect_));
  ASSIGN_OR_RETURN(const Doubt doubt,
                   read_panes(stream, offer.edges, *shape.function, windows, precision, *collector));
  return collector->finish(doubt);
}

Result<Matrix> HubSource::read_mean(const Aggregate& mean, const Grid& grid, Precision precision) {
  const ExprPtr sum = with_op(mean, AggregateOp::kSum);
  const ExprPtr count = with_op(mean, AggregateOp::kCount);
  const Error apart{ErrorCode::kNotCovered, "the sums and the counts of a mean are not from the same edges"};
  std::vector<Offer> offers;
  add_point_offers(*sum, grid, precision, offers);
  const std::size_t sum_offers = offers.size();
  add_point_offers(*count, grid, precision, offers);
  const auto is_alike = [&grid](const Contribution& a, const Contribution& b) {
    return a.edge == b.edge && steps_in(a.times, grid) == steps_in(b.times, grid);
  };
  for (std::size_t i = 0; i < sum_offers; ++i) {
    for (std::size_t j = sum_offers; j < offers.size(); ++j) {
      if (!covers(offers[i].times, grid) || !std::ranges::equal(offers[i].edges, offers[j].edges, is_alike))
        continue;
      ASSIGN_OR_RETURN(Matrix means, read_points(*offers[i].stream, offers[i].edges, *sum, grid));
      ASSIGN_OR_RETURN(const Matrix counts, read_points(*offers[j].stream, offers[j].edges, *count, grid));
      if (!divide_rows(means, counts)) return apart;
      note_lacking(offers[i], grid);
      return means;
    }
  }
  return apart;
}

Error HubSource::explain_gap(const SeriesRead& request) {
  return make_error(
      ErrorCode::kNotCovered,
      "the hub holds nothing that gives this query's reading of {} at these times; it answers the "
      "queries of its plan, on their steps or from a boundary of their windows",
      to_promql(request.selector));
}

void HubSource::note_lacking(const Offer& offer, const Grid& asked) {
  auto next = offer.edges.begin();
  for (const auto& [name, edge] : hub_.edges) {
    TimeSet lacking(kAllTime);
    if (next != offer.edges.end() && next->id == &name) lacking.remove((next++)->times);
    for (const TimeRange range : lacking.ranges()) {
      const Grid steps = asked.within(range);
      if (steps.count == 0) continue;
      lacking_[name].extend_to(steps.start);
      lacking_[name].extend_to(steps.end());
    }
  }
}

std::string HubSource::describe_lack(const std::string& id, TimeRange times) const {
  const HubEdge& edge = hub_.edges.find(id)->second;
  const Millis front = edge.copy.times().front;
  std::string why = "it is alive, but has not sent that";
  if (front < times.last)
    why = "it is alive, but has no samples" + (front > kStartOfTime ? " after " + format_rfc3339(front) : "");
  if (!hub_.is_alive(edge))
    why = edge.heard_at ? "it was last heard at " + format_rfc3339(*edge.heard_at)
                        : "it has not been heard from";
  const std::string when =
      times.first == times.last
          ? "at " + format_rfc3339(times.first)
          : fmt::format("between {} and {}", format_rfc3339(times.first), format_rfc3339(times.last));
  return fmt::format("edge \"{}\" is missing from the answer {}: {}", id, when, why);
}

std::vector<std::string> HubSource::warnings() const {
  constexpr std::size_t kMostNamed = 10;
  std::vector<std::string> warnings;
  for (const auto& [id, times] : lacking_) {
    if (warnings.size() == kMostNamed) {
      warnings.push_back(
          fmt::format("Sketchcar: {} more edges are missing too", lacking_.size() - kMostNamed));
      break;
    }
    warnings.push_back("Sketchcar: " + describe_lack(id, times));
  }
  return warnings;
}

double HubSource::consented_rank() const {
  double epsilon = 0;
  for (const auto& [id, stream] : hub_.streams) {
    if (stream.kind != StreamKind::kSeriesWindows || stream.sketch.family != Family::kDDSketch) continue;
    for (const auto& [name, edge] : hub_.edges) {
      if (const StreamCopy* copy = edge.copy.find(id)) epsilon = std::max(epsilon, copy->epsilon);
    }
  }
  return epsilon / (1 - epsilon);
}

}  // namespace sketchcar
