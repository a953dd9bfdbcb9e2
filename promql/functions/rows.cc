#include "promql/functions/rows.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

bool has_one_name(const Matrix& matrix) {
  for (std::size_t row = 1; row < matrix.rows(); ++row) {
    if (matrix.labels(row).metric_name() != matrix.labels(0).metric_name()) return false;
  }
  return true;
}

bool collide(std::span<const double> a, std::span<const double> b, Collision collision) {
  return collision == Collision::kAtSameStep ? overlap(a, b) : has_values(a) && has_values(b);
}

bool is_sound(double value, double low, double high) {
  if (std::isnan(value)) return std::isnan(low) && std::isnan(high);
  return std::isinf(value) ? low == value && high == value : std::isfinite(low) && std::isfinite(high);
}

SKETCHCAR_CPU_CLONES void copy_present(const double* from, double* to, std::size_t steps) {
  for (std::size_t step = 0; step < steps; ++step) {
    const double newer = from[step];
    const double older = to[step];
    to[step] = is_absent(newer) ? older : newer;
  }
}

}  // namespace

bool has_values(std::span<const double> values) {
  return !values.empty() && (!is_absent(values.front()) || count_stale_markers(values) < values.size());
}

bool overlap(std::span<const double> a, std::span<const double> b) {
  for (std::size_t step = 0; step < a.size(); ++step) {
    if (!is_absent(a[step]) && !is_absent(b[step])) return true;
  }
  return false;
}

void overlay(std::span<const double> from, std::span<double> to) {
  copy_present(from.data(), to.data(), from.size());
}

void overlay(const Row& from, Matrix& matrix, std::size_t row, std::size_t first_step) {
  if (!from.is_exact()) matrix.add_intervals();
  overlay(from.values, matrix.values(row).subspan(first_step));
  if (matrix.is_exact()) return;
  overlay(from.is_exact() ? from.values : from.low, matrix.low(row).subspan(first_step));
  overlay(from.is_exact() ? from.values : from.high, matrix.high(row).subspan(first_step));
}

Matrix make_scalar(std::size_t steps, double value) {
  Matrix scalar(steps);
  const std::span<double> values = scalar.values(scalar.add_row({}));
  std::fill(values.begin(), values.end(), value);
  return scalar;
}

Matrix select_rows(const Matrix& matrix, std::span<const std::size_t> rows) {
  Matrix selected(matrix.steps());
  selected.doubt = matrix.doubt;
  selected.reserve(rows.size());
  for (const std::size_t row : rows) selected.accept(matrix.labels(row), matrix.row(row));
  return selected;
}

Error duplicate_labels_error() {
  return {ErrorCode::kExecution, "vector cannot contain metrics with the same labelset"};
}

Result<Matrix> merge_duplicates(Matrix matrix, Collision collision) {
  absl::flat_hash_map<Labels, std::size_t> first_rows(matrix.rows());
  std::vector<std::size_t> kept;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const auto [first, is_new] = first_rows.try_emplace(matrix.labels(row), row);
    if (is_new) {
      kept.push_back(row);
      continue;
    }
    if (collide(matrix.values(first->second), matrix.values(row), collision)) return duplicate_labels_error();
    overlay(matrix.row(row), matrix, first->second);
  }
  if (kept.size() == matrix.rows()) return matrix;
  matrix.doubt.delta = union_bound(matrix.doubt.delta, 1 + matrix.rows() - kept.size());
  return select_rows(matrix, kept);
}

Result<Matrix> drop_names(Matrix matrix, Collision collision) {
  const bool may_collide = !has_one_name(matrix);
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    if (!matrix.labels(row).metric_name().empty()) matrix.set_labels(row, matrix.labels(row).without_name());
  }
  if (may_collide) return merge_duplicates(std::move(matrix), collision);
  return matrix;
}

Error uncertified(std::string_view what) {
  return make_error(ErrorCode::kInexact, "the approximate values held do not decide {}", what);
}

Status check_intervals(const Row& row) {
  for (std::size_t step = 0; step < row.low.size(); ++step) {
    if (!is_sound(row.values[step], row.low[step], row.high[step]))
      return uncertified("whether a result is finite");
  }
  return {};
}

Status check_intervals(const Matrix& matrix) {
  for (std::size_t row = 0; row < matrix.rows() && !matrix.is_exact(); ++row) {
    RETURN_IF_ERROR(check_intervals(matrix.row(row)));
  }
  return {};
}

double union_bound(double delta, std::size_t inputs) {
  return std::min(1.0, delta * static_cast<double>(std::max<std::size_t>(inputs, 1)));
}

}  // namespace sketchcar
