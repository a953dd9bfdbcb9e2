#pragma once

#include <vector>

#include "promql/model/matrix.h"

namespace sketchcar {

/// How far a value may lie from Prometheus's. The default is what the promise calls equal.
struct Leeway {
  double relative = 1e-9;
  double absolute = 1e-12;
  bool minds_presence = true;  ///< Whether a value that only one side has is a miss.
};

struct Difference {
  std::size_t values = 0;
  std::size_t misses = 0;
  double worst_error = 0;  ///< Relative to Prometheus's value. Infinite for one that only one side has.
  std::vector<std::size_t> missed_steps;  ///< The worst one first, then the first and the last.
  std::string example;                    ///< The worst miss, in words.
};

/// Compares two results on one grid. Where the rows of `theirs` have intervals, any value in them is true.
Difference compare_results(const Matrix& ours, const Matrix& theirs, const Leeway& leeway);

/// Widens the intervals of `envelope` to hold the values that `other` has for the same series and steps.
void widen(Matrix& envelope, const Matrix& other);

/// The values at `count` steps from `first`, without intervals, and without rows that have none there.
Matrix steps_of(const Matrix& matrix, std::size_t first, std::size_t count = 1);

}  // namespace sketchcar
