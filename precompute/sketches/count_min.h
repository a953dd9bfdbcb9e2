#pragma once

#include "precompute/sketches/frequency_sketch.h"

namespace sketchcar {

/// Sums by key, as the least of `depth` counters (Count-Min; Cormode and Muthukrishnan, 2005).
///
/// Error:   an estimate is never below the truth. Except with chance e^-depth, it is above by at most
///          e / width of the other keys' total weight, and by nothing while there are at most width / e keys.
///          With that same chance it is above by no more than what 1 / e of a row's counters exceed (Chen and
///          others, IMC 2021), which on skewed weights is far less.
/// Lapses:  after a weight that is negative, NaN or infinite. There are then no estimates.
/// Merge, memory, packing and threads: see FrequencySketch. Totals::norm is the L1 norm.
class CountMin final : public FrequencySketch {
 public:
  explicit CountMin(const SketchParams& params) : FrequencySketch(params) {}  // Requires local_error(params).

  void add(std::span<const WeightedKey> batch) override;
  std::optional<Estimate> estimate(const View& sketch, std::uint64_t key) const override;
  /// The least of the key's counters, which its weight never exceeds unless a weight was refused.
  double least_counter(const View& sketch, std::uint64_t key) const;
  /// Rounds each counter up to so many bits after its first, so that the packed form compresses. Only
  /// least_counter() is of use afterwards.
  void coarsen(int bits);
};

}  // namespace sketchcar
