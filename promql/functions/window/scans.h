#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

// Searches over a series' columns, in the widest vectors that the processor has.

/// Sets out[i] to the item at indices[i] + shift, or to the nearest where there is none. Requires an item or
/// more, and indices that never fall.
void pick(std::span<const double> items, std::span<const std::uint32_t> indices, int shift, double* out);
void pick(std::span<const Millis> items, std::span<const std::uint32_t> indices, int shift, Millis* out);

/// Sets out[i] to the change from the value at from[i] to the one before to[i], times factors[i], or to
/// absence where that is absent. Each window must start before the last value and end after the second.
/// Returns whether any that rises starts at no more than `near_zero` times its rise.
bool scale_changes(const double* values, std::span<const std::uint32_t> from, const std::uint32_t* to,
                   const double* factors, double near_zero, double* out);

/// Sets out[i] to the greatest or least of the values at [from[i], to[i]), passing over NaN. Where there is
/// none, it is the infinity that loses to all.
void find_extremes(bool is_max, const double* values, std::span<const std::uint32_t> from,
                   const std::uint32_t* to, double* out);

/// Appends the index of each value that is lower than the one before it.
void find_falls(std::span<const double> values, std::vector<std::uint32_t>& out);

}  // namespace sketchcar
