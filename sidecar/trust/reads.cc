#include "sidecar/trust/reads.h"

namespace sketchcar {

TimeRange window_span(TimeRange times, const TimeShift& shift, Millis length) {
  if (shift.anchor == TimeShift::Anchor::kTime) times = {shift.anchor_time, shift.anchor_time};
  return {times.first - shift.offset - length, times.last - shift.offset};
}

std::vector<SampleRead> reads_of(const Expr& expr, TimeRange times, const Dialect& dialect) {
  if (const auto* vector = expr.as<VectorSelector>()) {
    return {{vector->selector, window_span(times, vector->shift, dialect.lookback)}};
  }
  if (const auto* range = expr.as<RangeSelector>()) {
    return {{range->selector, window_span(times, range->shift, range->range)}};
  }
  if (const auto* subquery = expr.as<Subquery>())
    times = window_span(times, subquery->shift, subquery->range);
  std::vector<SampleRead> reads;
  for (const ExprPtr& operand : children(expr)) {
    for (SampleRead& read : reads_of(*operand, times, dialect)) reads.push_back(std::move(read));
  }
  return reads;
}

Grid settled_part(const Expr& expr, const Grid& grid, Millis settled_until, const Dialect& dialect) {
  const auto is_settled = [&](std::size_t step) {
    const std::vector<SampleRead> reads = reads_of(expr, {grid.at(step), grid.at(step)}, dialect);
    return std::all_of(reads.begin(), reads.end(),
                       [&](const SampleRead& read) { return read.range.last <= settled_until; });
  };
  std::size_t settled = 0;
  for (std::size_t unsettled = grid.count; settled < unsettled;) {
    const std::size_t middle = (settled + unsettled) / 2;
    if (is_settled(middle)) {
      settled = middle + 1;
    } else {
      unsettled = middle;
    }
  }
  return grid.slice(0, settled);
}

}  // namespace sketchcar
