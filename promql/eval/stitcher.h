#pragma once

#include <span>

#include "promql/model/allowance.h"

namespace sketchcar {

/// The value of an expression over consecutive steps of a longer grid.
struct Stretch {
  std::size_t first_step = 0;
  Matrix matrix;
};

/// Joins rows by their labels. Requires that no two stretches have a value at the same step.
/// Fails as a Claim does.
Result<Matrix> stitch(std::span<Stretch> stretches, std::size_t steps, Allowance& allowance);

/// The one step of `matrix`, `steps` times over.
Matrix repeat_step(const Matrix& matrix, std::size_t steps);

}  // namespace sketchcar
