#include "sidecar/present/reads.h"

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

}  // namespace sketchcar
