#pragma once

#include "precompute/sketches/frequency_sketch.h"

namespace sketchcar {

/// Sums by key, as the least of `depth` counters (Count-Min; Cormode and Muthukrishnan, 2005).
///
/// Error:   an estimate is never below the truth. Except with chance e^-depth, it is above by at most
///          e / width of the other keys' total weight, and by nothing while there are at most width / e keys.
/// Lapses:  after a weight that is negative, NaN or infinite. There are then no estimates.
/// Merge, memory, packing and threads: see FrequencySketch. Totals::norm is the L1 norm.
class CountMin final : public FrequencySketch {
 public:
  explicit CountMin(const SketchParams& params) : FrequencySketch(params) {}  // Requires local_error(params).

  void add(std::span<const WeightedKey> batch) override;
  std::optional<Estimate> estimate(const View& sketch, std::uint64_t key) const override;
};

}  // namespace sketchcar
