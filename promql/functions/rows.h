#pragma once

#include <span>

#include "promql/model/matrix.h"
#include "promql/model/result.h"

namespace sketchcar {

// What operators and functions share in handling rows.
//
// An intermediate result may keep rows that are absent throughout. They stand for series that a comparison
// filtered out, and so still count towards the union bound of whatever is computed from them.

bool has_values(std::span<const double> values);
/// Whether both have a value at some step.
bool overlap(std::span<const double> a, std::span<const double> b);
/// Copies the values that `from` has onto `to`.
void overlay(std::span<const double> from, std::span<double> to);
/// Likewise for a whole row, from step `first_step` of `matrix` on.
void overlay(const Row& from, Matrix& matrix, std::size_t row, std::size_t first_step = 0);

Matrix make_scalar(std::size_t steps, double value);
/// Empty for a matrix without rows, which stands for a parameter that is not there.
inline std::span<const double> scalar_values(const Matrix& matrix) {
  return matrix.rows() == 0 ? std::span<const double>() : matrix.row(0).values;
}
/// The listed rows, in that order.
Matrix select_rows(const Matrix& matrix, std::span<const std::size_t> rows);

/// Calls `change` on the values of each row and on both ends of their intervals.
template <typename Change>
void for_each_column(Matrix& matrix, Change change) {
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    change(matrix.values(row));
    if (matrix.is_exact()) continue;
    change(matrix.low(row));
    change(matrix.high(row));
  }
}

/// Replaces each value by map(value, step). Intervals stay sound if `map` never falls as the value rises.
template <typename Map>
void map_values(Matrix& matrix, Map map) {
  for_each_column(matrix, [&map](std::span<double> column) {
    for (std::size_t step = 0; step < column.size(); ++step) {
      if (!is_absent(column[step])) column[step] = map(column[step], step);
    }
  });
}

/// When two rows with the same labels are an error.
enum class Collision { kAtSameStep, kAtAnyStep };

Error duplicate_labels_error();
/// Joins rows with the same labels into the first of them.
Result<Matrix> merge_duplicates(Matrix matrix, Collision collision = Collision::kAtSameStep);
Result<Matrix> drop_names(Matrix matrix, Collision collision = Collision::kAtSameStep);

/// kInexact: the intervals do not decide `what`.
Error uncertified(std::string_view what);
/// Fails where an interval leaves open whether its value is finite, or has an end that is NaN.
Status check_intervals(const Row& row);
Status check_intervals(const Matrix& matrix);
/// The chance that any of `inputs` intervals misses, with no assumption of independence.
double union_bound(double delta, std::size_t inputs);

}  // namespace sketchcar
