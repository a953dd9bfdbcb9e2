#pragma once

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

/// A column that is a straight line but for a few breaks.
struct ColumnLine {
  std::span<const LinePiece> pieces() const { return std::span(room).first(count); }
  /// Passes over a piece that would be empty.
  void add(LinePiece piece) {
    if (piece.end > (count > 0 ? room[count - 1].end : 0)) room[count++] = piece;
  }

  std::uint64_t slope = 0;
  std::size_t count = 0;
  std::array<LinePiece, kMaxPackedWords> room;
};
/// Returns false for a column of `count` words that is of another shape, or damaged.
bool read_line(ByteReader in, std::size_t count, ColumnLine& line);

/// Some of the words at [from, to) of a column of `count`: the outer two, and those that `indices` begins
/// with.
struct Picks {
  std::size_t count = 0;
  std::size_t from = 0;
  std::size_t to = 0;
  std::size_t first = 0;  ///< What the indices call the word at `from`.
  /// They never fall, and end with one that lies past all words. It is moved on as they are used.
  const std::uint32_t* indices = nullptr;
};
/// As read_digits(), but out[0] stands for the word at `from`, and only the picks are sure to be set. Returns
/// false for a column of steps.
bool pick_digits(ByteReader& in, Picks& picks, double scale, double* out);

}  // namespace sketchcar
