#pragma once

#include <vector>

#include "promql/model/dialect.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// The samples that one selector of a query can see.
struct SampleRead {
  Selector selector;
  TimeRange range;
};

// These require that `expr` has no `@ start()` or `@ end()`.

/// What `expr` reads when it is evaluated at any of `times`.
std::vector<SampleRead> reads_of(const Expr& expr, TimeRange times, const Dialect& dialect);

/// The times that a window of `length` spans at any of `times`, both ends included.
TimeRange window_span(TimeRange times, const TimeShift& shift, Millis length);

}  // namespace sketchcar
