#include "promql/functions/aggregator.h"

#include "promql/functions/aggregate/families.h"

namespace sketchcar {

bool takes_intervals(AggregateOp op) {
  return op != AggregateOp::kStddev && op != AggregateOp::kStdvar && op != AggregateOp::kCountValues &&
         op != AggregateOp::kLimitk;
}

Result<std::unique_ptr<Collector>> make_aggregator(const Aggregate& aggregate, std::size_t steps,
                                                   std::span<const double> parameter, const Dialect& dialect,
                                                   Allowance* allowance) {
  const Aggregation aggregation{aggregate, steps, parameter, dialect, allowance};
  switch (aggregate.op) {
    case AggregateOp::kTopk:
    case AggregateOp::kBottomk: return make_ranking(aggregation);
    case AggregateOp::kCountValues: return make_value_counter(aggregation);
    default: return make_reducer(aggregation);
  }
}

}  // namespace sketchcar
