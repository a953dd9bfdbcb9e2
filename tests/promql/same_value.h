#pragma once

#include <algorithm>
#include <cmath>

#include "promql/model/matrix.h"

namespace sketchcar {

/// Equal as the promise means it: within 1e-9 relative or 1e-12 absolute. NaN equals NaN, but not absence.
inline bool same_value(double expected, double actual) {
  if (std::isnan(expected)) return std::isnan(actual) && is_absent(expected) == is_absent(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= std::max(1e-9 * std::abs(expected), 1e-12);
}

}  // namespace sketchcar
