#pragma once

#include <algorithm>
#include <array>

#include "promql/functions/placed_windows.h"
#include "promql/functions/window/scans.h"
#include "promql/model/compensated_sum.h"
#include "promql/model/matrix.h"
#include "promql/model/rounder.h"

namespace sketchcar {

constexpr std::size_t kLanes = 64;
/// A number for each of a run of windows.
template <typename Number = double>
using Lanes = std::array<Number, kLanes>;

/// A run of windows side by side. A function takes the first sample of each, then the second of each, and so
/// on. That keeps Prometheus's order of operations within a window, in loops that vectorise.
class WindowLanes {
 public:
  /// Requires a sample or more.
  WindowLanes(SampleSpan samples, const PlacedWindows& windows, std::size_t first);

  // Sample number `nth` of each window, or anything where it has no such sample.
  const Lanes<>& values(int nth) {
    pick(samples_.values, starts_, nth, values_.data());
    return values_;
  }
  const Lanes<Millis>& times(int nth) {
    pick(samples_.times, starts_, nth, times_.data());
    return times_;
  }

  /// `if_so` where the window has that sample.
  [[gnu::always_inline]] double has(std::size_t lane, int nth, double if_so, double if_not) const {
    return kept_if(nth < counts[lane], if_so, if_not);
  }

  /// Copies out each window's result, or absence if it has under `fewest` samples. Returns whether all the
  /// results that it copied are finite.
  bool put(const Lanes<>& results, std::size_t fewest, double* out) const;

  const std::size_t first_step;
  const std::size_t size;  ///< The lanes after these count no samples.
  alignas(64) Lanes<> counts{};
  const int longest;

 private:
  SampleSpan samples_;
  std::span<const std::uint32_t> starts_;
  alignas(64) Lanes<> values_{};
  alignas(64) Lanes<Millis> times_{};
};

/// A CompensatedSum for each lane, which gives the same for as long as all is finite.
struct LaneSums {
  [[gnu::always_inline]] void add(std::size_t lane, double value) {
    add_finite(sums[lane], compensations[lane], value);
  }
  double value(std::size_t lane) const { return sums[lane] + compensations[lane]; }

  Lanes<> sums{};
  Lanes<> compensations{};
};

}  // namespace sketchcar
