#include "precompute/global/hub_source.h"

#include "precompute/global/window_shape.h"
#include "promql/eval/route.h"
#include "promql/functions/aggregator.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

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

/// The times of points, or the ends of windows, that one edge's copy can answer for.
TimeSet times_held(const StreamMatch& match, const StreamCopy& copy, Millis open_until) {
  const Millis to_window = match.is_points() ? 0 : 1 - match.stream->length;
  TimeSet times = copy.open_units.moved(to_window, to_window).clipped({kStartOfTime, open_until});
  times.add(copy.final_units.moved(to_window, to_window));
  return match.is_points() ? times : times.moved(match.windows.dialect.reach(match.windows.length), 0);
}

TimeRange units_read(const StreamMatch& match) {
  const Windows& windows = match.windows;
  return (match.is_points() ? windows.ends : units_touching(windows.span(), match.stream->length)).span();
}

}  // namespace

bool HubSource::Offer::is_whole() const {
  return steps_in(times, match.windows.ends) == steps_in(TimeSet(kAllTime), match.windows.ends);
}

// An open unit may lack samples that are still on their way to the edge, which the promise excuses only in a
// query that ends within the tail limit. What a dead edge had not yet seen will not come.
Millis HubSource::open_until(const HubEdge& edge) const {
  const EdgeTimes& reached = edge.copy.times();
  if (!hub_.is_alive(edge)) return reached.front;
  return last_step_ <= reached.until ? reached.until : kStartOfTime;
}

HubSource::Offer HubSource::offer_of(StreamMatch match) {
  Offer offer{std::move(match)};
  TimeSet from_all(kAllTime);
  // Most edges have the same external labels, and a view is dear to work out.
  const std::vector<std::string>* viewed = nullptr;
  std::optional<TableView> view;
  for (const auto& [id, edge] : hub_.edges) {
    const StreamCopy* copy = edge.copy.find(offer.match.id);
    if (copy != nullptr && (viewed == nullptr || *viewed != edge.copy.external_labels())) {
      viewed = &edge.copy.external_labels();
      view = offer.match.view_for(*viewed);
    }
    TimeSet times;
    if (copy != nullptr && view) {
      times = times_held(offer.match, *copy, open_until(edge));
      offer.times.add(times);
      offer.edges.push_back({&id, &edge.copy, copy, times, *view});
    }
    from_all = from_all.intersection(times);
  }
  if (hub_.options.declines_partial) offer.times = from_all;
  return offer;
}

std::vector<HubSource::Offer> HubSource::offers_of(std::vector<StreamMatch> matches) {
  std::vector<Offer> offers;
  for (StreamMatch& match : matches) {
    Offer offer = offer_of(std::move(match));
    if (offer.edges.empty() && !offer.match.view_for({})) continue;
    if (!refusal_ && !offer.is_whole()) {
      MissingEdges missing(hub_);
      missing.note(offer.edges, offer.match.windows.ends);
      const std::vector<std::string> sentences = missing.sentences();
      if (!sentences.empty()) refusal_ = Error{ErrorCode::kNotCovered, sentences.front()};
    }
    offers.push_back(std::move(offer));
  }
  return offers;
}

std::vector<HubSource::Offer> HubSource::offers_for(const Expr& expr, const Grid& grid, Precision precision) {
  std::vector<Offer> offers = offers_of(hub_.matcher.for_value(expr, grid, precision, dialect_));
  if (!offers.empty() || precision != Precision::kExact || refusal_) return offers;
  for (const StreamMatch& match : hub_.matcher.for_value(expr, grid, Precision::kMayApproximate, dialect_)) {
    if (!match.view_for({})) continue;
    refusal_ = make_error(ErrorCode::kInexact,
                          "edges send {} only as a sketch, whose bound is too wide here; allow more error, "
                          "or use family: exact",
                          to_promql(expr));
  }
  return offers;
}

Result<Matrix> HubSource::read_any(const std::vector<Offer>& offers, Error failure,
                                   const std::function<Result<Matrix>(const Offer&)>& read_one) {
  for (const Offer& offer : offers) {
    if (!offer.is_whole()) continue;
    const Status apart = check_origins(offer.edges, units_read(offer.match));
    Result<Matrix> result = apart.ok() ? read_one(offer) : apart.error();
    if (result.ok()) {
      missing_.note(offer.edges, offer.match.windows.ends);
      return result;
    }
    refusal_ = failure = result.error();
  }
  return failure;
}

TimeSet HubSource::readable(const SeriesRead& request) {
  TimeSet best;
  for (const Offer& offer : offers_of(hub_.matcher.for_read(request))) {
    TimeSet times = offer.times.clipped(request.windows.ends.span());
    if (times.total_length() > best.total_length()) best = std::move(times);
  }
  return best;
}

Result<Doubt> HubSource::read(const SeriesRead& request, Precision precision, RowSink& sink) {
  // Another stream may yet be tried, so no row is given until all are certain.
  const auto read_one = [&](const Offer& offer) -> Result<Matrix> {
    const StreamPlan& stream = *offer.match.stream;
    const Grid& ends = request.windows.ends;
    if (offer.match.is_points()) return read_points(stream, offer.edges, *stream.expr, ends);
    Matrix rows(ends.count);
    ASSIGN_OR_RETURN(rows.doubt,
                     read_panes(stream, offer.edges, request.function, request.windows, precision, rows));
    return rows;
  };
  ASSIGN_OR_RETURN(const Matrix rows,
                   read_any(offers_of(hub_.matcher.for_read(request)), no_stream_for(request), read_one));
  for (std::size_t row = 0; row < rows.rows(); ++row) sink.accept(rows.labels(row), rows.row(row));
  return rows.doubt;
}

TimeSet HubSource::tabulated(const Expr& expr, const Grid& grid, Precision precision) {
  if (const std::optional<MeanParts> mean = mean_parts_of(expr)) {
    return tabulated(*mean->sum, grid, precision).intersection(tabulated(*mean->count, grid, precision));
  }
  TimeSet best;
  for (const Offer& offer : offers_for(expr, grid, precision)) {
    const Millis offset = offer.match.windows.offset;
    TimeSet times = steps_in(offer.times.moved(offset, offset), grid);
    // Points are exact on any range, where windows must be cut at most steps.
    if (times.total_length() > best.total_length() && (offer.match.is_points() || best.empty())) {
      best = std::move(times);
    }
  }
  return best;
}

Result<Matrix> HubSource::read_table(const Expr& expr, const Grid& grid, Precision precision) {
  if (const std::optional<MeanParts> mean = mean_parts_of(expr)) return read_mean(*mean, grid, precision);
  return read_any(offers_for(expr, grid, precision), {ErrorCode::kNotCovered, "no stream holds these times"},
                  [&](const Offer& offer) { return read_value(offer, expr, precision); });
}

Result<Matrix> HubSource::read_value(const Offer& offer, const Expr& expr, Precision precision) const {
  const StreamPlan& stream = *offer.match.stream;
  const Windows& windows = offer.match.windows;
  const std::optional<WindowShape> shape = window_shape_of(expr);
  if (offer.match.is_points() || !shape) return read_points(stream, offer.edges, expr, windows.ends);
  if (stream.kind == StreamKind::kSketchWindows) return read_sketches(stream, offer.edges, windows);
  // The aggregation commutes with the function, so each edge's groups can stand in for its series.
  ASSIGN_OR_RETURN(const auto collector,
                   make_aggregator(*shape->aggregate, windows.ends.count, {}, dialect_));
  ASSIGN_OR_RETURN(const Doubt doubt,
                   read_panes(stream, offer.edges, *shape->function, windows, precision, *collector));
  return collector->finish(doubt);
}

Result<Matrix> HubSource::read_mean(const MeanParts& mean, const Grid& grid, Precision precision) {
  const Error apart{ErrorCode::kNotCovered, "the sums and the counts of a mean are not from the same edges"};
  const auto is_alike = [&grid](const Contribution& a, const Contribution& b) {
    return a.edge == b.edge && steps_in(a.times, grid) == steps_in(b.times, grid);
  };
  const std::vector<Offer> counters = offers_for(*mean.count, grid, precision);
  return read_any(offers_for(*mean.sum, grid, precision), apart, [&](const Offer& sums) -> Result<Matrix> {
    for (const Offer& counter : counters) {
      if (!sums.match.is_points() || !std::ranges::equal(sums.edges, counter.edges, is_alike)) continue;
      ASSIGN_OR_RETURN(Matrix means, read_value(sums, *mean.sum, precision));
      ASSIGN_OR_RETURN(const Matrix counts, read_value(counter, *mean.count, precision));
      if (divide_rows(means, counts)) return means;
    }
    return apart;
  });
}

}  // namespace sketchcar
