#pragma once

#include "precompute/sketches/frequency_sketch.h"

namespace sketchcar {

/// Sums by key, as the median of `depth` counters with random signs (Count-Sketch; Charikar, Chen and
/// Farach-Colton, 2002). Weights may have either sign.
///
/// Error:   an estimate is off by at most local_error(params).epsilon of the other keys' L2 norm, and by
///          nothing while there are at most 1 / epsilon^2 keys. The chance of a miss is params.delta, shared
///          out among the heavy keys if there are any.
/// Lapses:  after a weight that is NaN or infinite. There are then no estimates.
/// Merge, memory, packing and threads: see FrequencySketch. Totals::norm is the sum of each batch's L2 norm.
class CountSketch final : public FrequencySketch {
 public:
  explicit CountSketch(const SketchParams& params);  // Requires local_error(params).

  void add(std::span<const WeightedKey> batch) override;
  std::optional<Estimate> estimate(const View& sketch, std::uint64_t key) const override;

 private:
  double median(const View& sketch, std::uint64_t key) const;

  double epsilon_;
};

}  // namespace sketchcar
