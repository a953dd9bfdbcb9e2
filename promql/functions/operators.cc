#include "promql/functions/operators.h"

#include "promql/functions/operators/matching.h"
#include "promql/functions/operators/row_operator.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// A change of unit leaves a quantile a quantile.
bool only_rescales(BinaryOp op, const Matrix& scalar, bool scalar_is_left) {
  const std::span<const double> factors = scalar.row(0).values;
  return (op == BinaryOp::kMultiply || (op == BinaryOp::kDivide && !scalar_is_left)) && scalar.is_exact() &&
         scalar.doubt.rank == 0 &&
         std::all_of(factors.begin(), factors.end(), [](double factor) { return factor > 0; });
}

/// Works in place on `vector`, which may be a scalar too.
Result<Matrix> apply_with_scalar(const Binary& binary, Matrix vector, const Matrix& scalar,
                                 bool scalar_is_left, const Dialect& dialect,
                                 HistogramWorkspace* histograms) {
  if (vector.doubt.rank + scalar.doubt.rank > 0 && !only_rescales(binary.op, scalar, scalar_is_left)) {
    return uncertified("an operation on quantiles");
  }
  vector.doubt.delta += scalar.doubt.delta;
  if (!scalar.is_exact()) vector.add_intervals();
  RowOperator combine(binary, vector.steps(), /*keeps_right=*/scalar_is_left, histograms);
  for (std::size_t row = 0; row < vector.rows(); ++row) {
    ASSIGN_OR_RETURN(const Row result, scalar_is_left ? combine(scalar.row(0), vector.row(row))
                                                      : combine(vector.row(row), scalar.row(0)));
    std::copy(result.values.begin(), result.values.end(), vector.values(row).begin());
    if (vector.is_exact()) continue;
    std::copy(result.low.begin(), result.low.end(), vector.low(row).begin());
    std::copy(result.high.begin(), result.high.end(), vector.high(row).begin());
  }
  if (drops_name(binary, dialect)) return drop_names(std::move(vector));
  return vector;
}

}  // namespace

bool takes_intervals(BinaryOp op) {
  return op != BinaryOp::kModulo && op != BinaryOp::kPower && op != BinaryOp::kAtan2;
}

Result<Matrix> apply_binary(const Binary& binary, Matrix& left, Matrix& right, const Dialect& dialect,
                            Allowance& allowance, HistogramWorkspace* histograms) {
  if (is_set_operator(binary.op)) return apply_set_operator(binary, std::move(left), std::move(right));
  if (binary.right->type == ValueType::kScalar)
    return apply_with_scalar(binary, std::move(left), right, false, dialect, histograms);
  if (binary.left->type == ValueType::kScalar)
    return apply_with_scalar(binary, std::move(right), left, true, dialect, histograms);
  if (left.doubt.rank + right.doubt.rank > 0) return uncertified("an operation on quantiles");
  return join_vectors(binary, left, right, dialect, allowance, histograms);
}

Result<Matrix> negate(Matrix matrix, const Dialect& dialect) {
  if (matrix.doubt.rank > 0) return uncertified("an operation on quantiles");
  map_values(matrix, [](double value, std::size_t) { return -value; });
  for (std::size_t row = 0; row < matrix.rows() && !matrix.is_exact(); ++row) {
    std::swap_ranges(matrix.low(row).begin(), matrix.low(row).end(), matrix.high(row).begin());
  }
  return drop_names(std::move(matrix), dialect.since(3, 9) ? Collision::kAtSameStep : Collision::kAtAnyStep);
}

}  // namespace sketchcar
