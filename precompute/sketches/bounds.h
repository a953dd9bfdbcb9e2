#pragma once

#include <optional>

#include "precompute/plan.h"

namespace sketchcar {

constexpr std::uint32_t kLeastKllK = 8;
constexpr std::uint32_t kMostKllK = 65'535;
constexpr double kKllDelta = 0.01;  ///< The only chance at which KLL's rank error is known.
constexpr std::uint32_t kLeastHllPrecision = 7;
constexpr std::uint32_t kMostHllPrecision = 18;
constexpr std::uint32_t kLeastThetaK = 64;
constexpr std::uint32_t kMostThetaK = 1 << 20;
constexpr std::uint32_t kLeastWidth = 4;
constexpr std::uint32_t kMostWidth = 1 << 20;
constexpr std::uint32_t kMostDepth = 32;

/// What one value read from one cell promises: an error of at most `epsilon`, except with chance `delta`.
///
///   DDSketch      a share of the true value
///   KLL           a distance in rank, from 0 to 1
///   HyperLogLog   a share of the true count
///   Count-Min     a share of the L1 norm of all keys' values, and never below the truth
///   Count-Sketch  a share of their L2 norm
///   Theta         a share of the count of the union
///   Hydra         a share of the count of one cell, to which other groups add
struct LocalError {
  double epsilon = 0;
  double delta = 0;
};

/// Nothing where a parameter is out of range, or for KLL with a delta under kKllDelta. HyperLogLog and
/// Count-Sketch draw their bounds for params.delta, which must lie in (0, 1). Count-Min's chance follows from
/// its depth alone, so compare it with the target. With heavy keys, the chance covers all of them at once.
std::optional<LocalError> local_error(const SketchParams& params);

/// How many standard deviations a normal variable strays from its mean, either way, with chance `delta`.
double normal_deviations(double delta);
/// The least depth at which Count-Min's chance is at most `delta`, which must be above 0.
std::uint32_t count_min_depth(double delta, std::uint32_t heavy_keys);

/// The chance with which each of `depth` rows may miss, if their median is to miss with at most `delta`.
double row_miss_chance(std::uint32_t depth, double delta);

/// The relative bound that an answer states for `value` when it may be off by `absolute`. This is more than
/// their ratio, since the true value may be the smaller one. Infinite where that may be zero.
double stated_relative_error(double absolute, double value);

/// The mean packed size of a cell: of `inputs` series for a quantile, else of that many distinct keys.
/// Count-Min and Count-Sketch have one cell at each step for all groups; the others have one for each group.
double expected_cell_bytes(const SketchParams& params, double inputs);

}  // namespace sketchcar
