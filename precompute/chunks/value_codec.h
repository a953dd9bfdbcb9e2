#pragma once

#include <optional>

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

/// Values whose digits are offsets from a line, so that any one of them takes a single load.
struct DecimalLine {
  /// Reads `count` values up to the patches of their pack. Gives nothing for damage or another form.
  static std::optional<DecimalLine> read(ByteReader& in, std::size_t count);

  double value(std::size_t index, std::uint64_t offset) const {
    const auto digits = static_cast<double>(static_cast<std::int64_t>(words.on_line(index) + offset));
    return scale == 1 ? digits : digits / scale;
  }
  double unpatched(std::size_t index) const { return value(index, words.offset(index)); }

  Offsets words;
  double scale = 1;
};

}  // namespace sketchcar
