#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "precompute/chunks/word_loops.h"
#include "precompute/encoding/byte_stream.h"

namespace sketchcar {

// A pack is up to kMaxPackedWords integers, stored as offsets of one width from a reference, with patches
// for the few that would widen the rest (PFOR; Zukowski, Heman, Nes and Boncz, 2006). All arithmetic wraps,
// so any 64 bits survive. chunk.h gives the layout.

constexpr std::size_t kMaxPackedWords = 512;
constexpr std::size_t kMaxPackedBytes = 3 + kMaxVarintBytes + kMaxPackedWords * (8 + 2 + kMaxVarintBytes);

/// One load holds any offset up to this width, wherever in a byte it starts. Wider ones get whole words.
constexpr unsigned kMaxShiftedWidth = 56;

using Words = std::span<const std::uint64_t>;
using WordArray = std::array<std::uint64_t, kMaxPackedWords + kSpareWords>;

struct PackingPlan {
  std::uint64_t reference = 0;
  unsigned width = 0;
  std::size_t bits = 0;  ///< About what the offsets and patches take. Zero only if all words are equal.
};

/// Which of a pack's `count` words a reader wants: those at [from, to). It gets each at its own index, with
/// anything at the others, so it needs room for all of them and kSpareWords more.
struct WordSlice {
  /// This many offsets of any width fill whole bytes.
  static constexpr std::size_t kAlignment = 8;

  static WordSlice whole(std::size_t count) { return {count, 0, count}; }

  std::size_t count = 0;
  std::size_t from = 0;  ///< A multiple of kAlignment.
  std::size_t to = 0;
};

PackingPlan plan_packing(Words words);
/// Returns the end of what it wrote.
std::uint8_t* write_packed(Words words, const PackingPlan& plan, std::uint8_t* out);

// The readers fail `in` on damage, and then may leave anything in their output.

/// Reads a pack up to its patches, and returns the offsets of `slice`, with slope * index added to each word.
inline Offsets read_offsets(ByteReader& in, WordSlice slice, std::uint64_t slope, std::uint64_t& reference) {
  reference = unzigzag(in.varint());
  const unsigned width = in.byte();
  if (width > kMaxShiftedWidth && width != 64) in.fail();
  const std::uint8_t* const packed = in.take((slice.count * width + 7) / 8);
  if (!in.ok()) return {};
  return {packed + slice.from * width / 8, slice.to - slice.from, width, reference + slope * slice.from,
          slope};
}

/// Reads the rest of a pack of `count` words, and gives `take` the index and offset of each patch.
template <typename Take>
void read_patches(ByteReader& in, std::size_t count, Take take) {
  ByteReader own = in;  // Kept in registers, whatever `take` writes to.
  const auto read_index = [&own, count] {
    const std::size_t low = own.byte();
    return count > UINT8_MAX ? low | std::size_t{own.byte()} << 8 : low;
  };
  for (std::size_t patches = read_index(); patches > 0 && own.ok(); --patches) {
    const std::size_t index = read_index();
    const std::uint64_t offset = unzigzag(own.varint());
    index < count ? take(index, offset) : own.fail();
  }
  in = own;
}

/// Adds slope * index to each word.
void read_packed(ByteReader& in, WordSlice slice, std::uint64_t slope, std::uint64_t* out);

}  // namespace sketchcar
