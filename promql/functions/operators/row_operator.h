#pragma once

#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class HistogramWorkspace;

bool drops_name(const Binary& binary, const Dialect& dialect);

/// An operator other than `or`, applied to two rows step by step. `and` and `unless` need exact rows.
class RowOperator {
 public:
  /// A filtering comparison gives its left value, or with `keeps_right` its right one.
  /// With `histograms`, the rows may hold some, and must be exact.
  RowOperator(const Binary& binary, std::size_t steps, bool keeps_right,
              HistogramWorkspace* histograms = nullptr);

  /// The result has intervals if either row has, and lasts until the next call.
  Result<Row> operator()(const Row& left, const Row& right);

 private:
  Status bound_arithmetic(const Row& left, const Row& right);
  Status bound_comparison(const Row& left, const Row& right);

  BinaryOp op_;
  bool returns_bool_;
  bool keeps_right_;
  HistogramWorkspace* histograms_;
  ValueColumn values_;
  ValueColumn low_;
  ValueColumn high_;
  ValueColumn corner_;
};

}  // namespace sketchcar
