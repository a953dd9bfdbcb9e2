#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

// Searches over a series' columns, in the widest vectors that the processor has.

constexpr std::size_t kSpareCounts = 8;

/// Sets out[step] to the number of `times`, which ascend, that are at or before each step of `grid`.
/// It may write kSpareCounts more.
void count_times_until(std::span<const Millis> times, const Grid& grid, std::uint32_t* out);

/// Sets out[i] to the item at indices[i] + shift, or to the nearest where there is none. Requires an item or
/// more, and indices that never fall.
void pick(std::span<const double> items, std::span<const std::uint32_t> indices, int shift, double* out);
void pick(std::span<const Millis> items, std::span<const std::uint32_t> indices, int shift, Millis* out);

/// The greatest of the values times `sign`, passing over NaN. Negative infinity if there is none.
double greatest_of(std::span<const double> values, double sign);

/// Appends the index of each value that is lower than the one before it.
void find_falls(std::span<const double> values, std::vector<std::uint32_t>& out);

}  // namespace sketchcar
