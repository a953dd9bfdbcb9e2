#include "promql/eval/stitcher.h"

#include <absl/container/flat_hash_map.h>

#include "promql/functions/rows.h"

namespace sketchcar {

Result<Matrix> stitch(std::span<Stretch> stretches, std::size_t steps, Allowance& allowance) {
  if (stretches.size() == 1 && stretches[0].matrix.steps() == steps) return std::move(stretches[0].matrix);
  std::size_t most_rows = 0;
  for (const Stretch& stretch : stretches) most_rows = std::max(most_rows, stretch.matrix.rows());
  Claim claim(&allowance);
  RETURN_IF_ERROR(claim.resize_for(most_rows, steps));
  Matrix whole(steps);
  whole.reserve(most_rows);
  absl::flat_hash_map<Labels, std::size_t> rows(most_rows);
  for (const auto& [first_step, part] : stretches) {
    whole.doubt = {std::max(whole.doubt.rank, part.doubt.rank),
                   std::max(whole.doubt.delta, part.doubt.delta)};
    for (std::size_t row = 0; row < part.rows(); ++row) {
      const auto [found, is_new] = rows.try_emplace(part.labels(row), whole.rows());
      if (is_new) {
        if (whole.rows() >= most_rows) RETURN_IF_ERROR(claim.resize_for(whole.rows() + 1, steps));
        whole.add_row(part.labels(row));
      }
      overlay(part.row(row), whole, found->second, first_step);
    }
  }
  return whole;
}

Matrix repeat_step(const Matrix& matrix, std::size_t steps) {
  Matrix repeated(steps);
  repeated.doubt = matrix.doubt;
  repeated.reserve(matrix.rows());
  if (!matrix.is_exact()) repeated.add_intervals();
  for (std::size_t index = 0; index < matrix.rows(); ++index) {
    const Row row = matrix.row(index);
    repeated.add_row(matrix.labels(index));
    std::fill_n(repeated.values(index).begin(), steps, row.values[0]);
    if (row.is_exact()) continue;
    std::fill_n(repeated.low(index).begin(), steps, row.low[0]);
    std::fill_n(repeated.high(index).begin(), steps, row.high[0]);
  }
  return repeated;
}

}  // namespace sketchcar
