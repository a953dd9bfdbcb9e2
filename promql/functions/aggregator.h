#pragma once

#include <memory>

#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Makes one result from rows that it is given one at a time, in any order.
class Collector : public RowSink {
 public:
  /// How many values it has room for so far.
  virtual std::size_t points_held() const = 0;
  /// Call once. `doubt` is that of the rows given. Fails with kInexact where they decide too little.
  virtual Result<Matrix> finish(Doubt doubt) = 0;
};

/// Whether rows given to this operator's collector may have intervals.
bool takes_intervals(AggregateOp op);

/// `parameter` has the operator's scalar at each step, if it takes one. The arguments must outlive the
/// result. Fails with kExecution on a parameter that Prometheus rejects.
Result<std::unique_ptr<Collector>> make_aggregator(const Aggregate& aggregate, std::size_t steps,
                                                   std::span<const double> parameter, const Dialect& dialect);

}  // namespace sketchcar
