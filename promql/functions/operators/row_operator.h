#pragma once

#include <vector>

#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

bool drops_name(const Binary& binary, const Dialect& dialect);

/// An arithmetic or comparison operator, applied to two rows step by step.
class RowOperator {
 public:
  /// A filtering comparison gives its left value, or with `keeps_right` its right one.
  RowOperator(const Binary& binary, std::size_t steps, bool keeps_right);

  /// The result has intervals if either row has, and lasts until the next call.
  Result<Row> operator()(const Row& left, const Row& right);

 private:
  Status bound_arithmetic(const Row& left, const Row& right);
  Status bound_comparison(const Row& left, const Row& right);

  BinaryOp op_;
  bool returns_bool_;
  bool keeps_right_;
  std::vector<double> values_;
  std::vector<double> low_;
  std::vector<double> high_;
  std::vector<double> corner_;
};

}  // namespace sketchcar
