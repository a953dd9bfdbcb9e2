#pragma once

#include "promql/functions/aggregator.h"

namespace sketchcar {

/// The arguments of make_aggregator().
struct Aggregation {
  const Aggregate& aggregate;
  std::size_t steps;
  std::span<const double> parameter;
  const Dialect& dialect;
  Allowance* allowance;
};

/// The operators that give one value for each group.
std::unique_ptr<Collector> make_reducer(const Aggregation& aggregation);
Result<std::unique_ptr<Collector>> make_ranking(const Aggregation& aggregation);
Result<std::unique_ptr<Collector>> make_value_counter(const Aggregation& aggregation);

}  // namespace sketchcar
