#pragma once

#include <memory>

#include "promql/model/allowance.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Makes one result from rows that it is given one at a time, in any order.
class Collector : public RowSink {
 public:
  /// How many values it has room for so far.
  virtual std::size_t points_held() const = 0;
  /// Roughly the most memory that they take, up to the end of finish().
  virtual std::size_t bytes_needed() const = 0;
  /// Call once. `doubt` is that of the rows given. Fails with kInexact where they decide too little.
  virtual Result<Matrix> finish(Doubt doubt) = 0;
};

/// Whether rows given to this operator's collector may have intervals.
bool takes_intervals(AggregateOp op);

/// Not for limitk. `parameter` has the operator's scalar at each step, if it takes one. The arguments must
/// outlive the result. Fails with kExecution on a parameter that Prometheus rejects. `allowance` is for what
/// may grow much at once, between two looks at bytes_needed().
Result<std::unique_ptr<Collector>> make_aggregator(const Aggregate& aggregate, std::size_t steps,
                                                   std::span<const double> parameter, const Dialect& dialect,
                                                   Allowance* allowance = nullptr);

/// limitk, of exact series. Prometheus keeps those that its storage happens to list first. So unless it
/// `may_choose`, this fails with kUnsupported where there is a choice.
Result<Matrix> limit_series(const Grouping& grouping, std::span<const double> limits, const Matrix& series,
                            bool may_choose);

}  // namespace sketchcar
