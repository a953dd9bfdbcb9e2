#pragma once

#include "promql/functions/native/workspace.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// The value of an arithmetic operator or a comparison, of which either operand is a histogram, or both.
double apply_to_histogram(BinaryOp op, bool returns_bool, double left, double right,
                          HistogramWorkspace& workspace);

double negate_histogram(double value, HistogramWorkspace& workspace);

}  // namespace sketchcar
