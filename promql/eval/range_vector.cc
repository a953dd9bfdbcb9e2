#include "promql/eval/range_vector.h"

#include <algorithm>

#include "promql/eval/route.h"
#include "promql/model/allowance.h"

namespace sketchcar {
namespace {

TimeRange window_of(const Query& query, const TimeShift& shift, Millis length) {
  const Millis end =
      (shift.anchor == TimeShift::Anchor::kNone ? query.grid.start : shift.anchor_time) - shift.offset;
  return {end - query.dialect.reach(length), end};
}

Result<Answer> read_selector(const Query& query, const RangeSelector& range, Source& source) {
  // With the text of a point, should its series be written as one piece.
  constexpr std::size_t kBytesPerSample = 2 * sizeof(Sample);
  constexpr std::size_t kTextPerSample = 80;
  if (source.has_histograms(range.selector))
    return Error{ErrorCode::kUnsupported, "a range vector of native histograms is not a local result"};
  const auto allowance = std::make_shared<Allowance>(query.max_points, query.is_overdue, query.budget);
  Answer answer{.type = ValueType::kMatrix, .grid = query.grid, .allowance = allowance};
  std::size_t points = 0;
  std::size_t longest = 0;
  const auto take = [&](const Labels& labels, SampleSpan samples) -> Status {
    RETURN_IF_ERROR(allowance->check_points(points += samples.size(), 1));
    const std::size_t more_text = kTextPerSample * (samples.size() - std::min(samples.size(), longest));
    longest = std::max(longest, samples.size());
    RETURN_IF_ERROR(
        allowance->keep(labels.memory_bytes() + kBytesPerSample * (samples.size() + 4) + more_text));
    SampledSeries series{labels};
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (!is_stale(samples.values[i])) series.samples.push_back(samples[i]);
    }
    if (series.samples.size() > 0) answer.sampled.push_back(std::move(series));
    return {};
  };
  RETURN_IF_ERROR(source.read_samples(range.selector, window_of(query, range.shift, range.range), take));
  std::ranges::sort(answer.sampled, std::less(), &SampledSeries::labels);
  return answer;
}

}  // namespace

Result<Answer> evaluate_range_vector(const Query& query, Source& source, Upstream* upstream) {
  if (const auto* range = query.expr->as<RangeSelector>()) return read_selector(query, *range, source);
  const Subquery& subquery = *query.expr->as<Subquery>();
  Query inner = query;
  inner.expr = subquery.inner;
  inner.is_instant = false;
  inner.grid = Grid::multiples(subquery.step > 0 ? subquery.step : query.dialect.default_subquery_step,
                               window_of(query, subquery.shift, subquery.range));
  inner.unsettled_from = query.unsettled_from <= query.grid.start ? kStartOfTime : kEndOfTime;
  if (inner.grid.count == 0) return Answer{.type = ValueType::kMatrix, .grid = inner.grid};
  if (inner.grid.count > kMostSteps) return Error{ErrorCode::kTooLarge, "the subquery has too many steps"};
  return evaluate(inner, source, upstream);
}

}  // namespace sketchcar
