#pragma once

#include <string>

#include "promql/model/guarantee.h"
#include "promql/model/matrix.h"

namespace sketchcar {

/// What the intervals of a result prove about it.
struct Assessment {
  /// Rounded up to three digits, but never past the target. Means nothing where steps miss the target.
  Guarantee guarantee;
  /// From the first step that misses the target to the last.
  std::size_t first_miss = 0;
  std::size_t missed_steps = 0;
};

Assessment assess(const Matrix& matrix, const AccuracyTarget& target);

/// A guarantee that is not exact, in words for the reader of a dashboard.
std::string describe(const Guarantee& guarantee);

}  // namespace sketchcar
