#pragma once

#include <cstdint>
#include <span>

#include "promql/model/sample.h"

namespace sketchcar {

/// For each of some windows, the sums that a line through its samples needs. Each sample is measured from the
/// first of the first window: x in seconds, and y in value.
struct LineSums {
  const double* x;
  const double* y;
  const double* xx;
  const double* xy;
  double furthest;  ///< The greatest size of any y, passing over NaN.
};

/// `run` is the samples from index from[0] on, and window i those at [from[i], to[i]). The sums are the
/// differences of running ones, and last until this thread's next call. Requires a sample or more.
LineSums sum_for_lines(SampleSpan run, std::span<const std::uint32_t> from, const std::uint32_t* to);

}  // namespace sketchcar
