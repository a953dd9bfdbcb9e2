#pragma once

#include <memory>

#include "promql/model/allowance.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class HistogramWorkspace;

/// Whether this operator's operands may have intervals.
bool takes_intervals(BinaryOp op);

/// Fails with kExecution where Prometheus's matching does, and with kInexact where intervals leave a
/// comparison or the sign of a divisor open. Rows keep the order of the left side, or of the "many" side.
/// `allowance` is for the rows that a join has beyond those of that side. May consume either side, but not a
/// scalar beside a vector. `histograms` is needed if either side holds any.
Result<Matrix> apply_binary(const Binary& binary, Matrix& left, Matrix& right, const Dialect& dialect,
                            Allowance& allowance, HistogramWorkspace* histograms = nullptr);

/// Takes the "many" side of a join row by row, and passes each result on, so that neither is held whole.
class JoinStream : public RowSink {
 public:
  /// False once a value is approximate, or two rows share a key or a result's labels. What was passed on is
  /// then not the join, which needs apply_binary().
  virtual bool is_plain() const = 0;
};
/// Requires two vectors, and any operator but `or`. The references must outlive the result.
std::unique_ptr<JoinStream> make_join_stream(const Binary& binary, const Matrix& one, const Dialect& dialect,
                                             RowSink& next, Allowance& allowance);

Result<Matrix> negate(Matrix matrix, const Dialect& dialect);

}  // namespace sketchcar
