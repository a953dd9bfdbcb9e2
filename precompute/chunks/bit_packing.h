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
/// Loads and stores are whole words, so this many bytes past a pack must be addressable.
constexpr std::size_t kSpareBytes = 8;
constexpr std::size_t kMaxPackedBytes = 3 + kMaxVarintBytes + kMaxPackedWords * (8 + 2 + kMaxVarintBytes);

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
/// Fails `in` on damage, leaving anything in `out`.
void read_packed(ByteReader& in, WordSlice slice, std::uint64_t* out);

}  // namespace sketchcar
