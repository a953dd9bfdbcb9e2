#pragma once

#include <optional>

#include "precompute/chunks/bit_packing.h"

namespace sketchcar {

// A column is a pack of integers' distances either from a straight line or from their predecessors.
// chunk.h gives the layout.

constexpr std::size_t kMaxColumnBytes = 1 + kMaxVarintBytes + kMaxPackedBytes;

/// `slope` is that of the line to try. Requires a word or more. Returns the end of what it wrote.
std::uint8_t* write_column(Words words, std::uint64_t slope, std::uint8_t* out);
/// Requires a slice of a word or more. Fails `in` on damage.
void read_column(ByteReader& in, WordSlice slice, std::uint64_t* out);
/// Likewise, but gives values_of_digits() of the words.
void read_digits(ByteReader& in, WordSlice slice, double scale, double* out);
/// Reads a column up to its patches, if it is one of distances from a line and is whole so far.
std::optional<Offsets> read_line(ByteReader& in, std::size_t count);

}  // namespace sketchcar
