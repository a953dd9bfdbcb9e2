#pragma once

#include "precompute/chunks/integer_column.h"

namespace sketchcar {

// Stores doubles as integers: decimal digits where people or counters made the values (after ALP; Afroozeh,
// Kuffo and Boncz, 2023), and their own bits otherwise. Whatever the integers fail to give back, from a last
// bit of rounding to a stale marker, is put right by a pack of corrections. chunk.h gives the layout.

constexpr std::size_t kMaxValuesBytes = 2 + kMaxColumnBytes + kMaxPackedBytes;

/// Requires 1 to kMaxPackedWords values. Returns the end of what it wrote.
std::uint8_t* write_values(std::span<const double> values, std::uint8_t* out);
/// Requires a slice of a value or more. Fails `in` on damage.
void read_values(ByteReader& in, WordSlice slice, double* out);

/// Sets at least the values that `picks` names. Returns false for a form whose values cannot be had singly.
bool pick_values(ByteReader& in, Picks& picks, double* out);

}  // namespace sketchcar
