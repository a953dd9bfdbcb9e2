#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "precompute/encoding/byte_stream.h"
#include "promql/model/broken_line.h"
#include "promql/model/rounder.h"

namespace sketchcar {

// The inner loops of decoding, in the widest vectors that the processor has. Each may touch kSpareWords words
// past the `count` that it is given. All integer arithmetic wraps.

constexpr std::size_t kSpareWords = 8;
/// Loads are whole vectors, so this many bytes past packed offsets must be addressable.
constexpr std::size_t kSpareBytes = 64;

constexpr std::uint64_t mask_of(unsigned width) {
  return width == 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << width) - 1;
}

/// Offsets of one width from a straight line: word i is first + slope * i + offset i.
struct Offsets {
  std::uint64_t on_line(std::size_t index) const { return first + slope * index; }
  std::uint64_t offset(std::size_t index) const {
    return (load_word(packed + index * width / 8) >> (index * width % 8)) & mask_of(width);
  }

  const std::uint8_t* packed = nullptr;
  std::size_t count = 0;
  unsigned width = 0;
  std::uint64_t first = 0;
  std::uint64_t slope = 0;
};

void unpack_words(const Offsets& offsets, std::uint64_t* out);
/// As values_of_digits() of those words.
void unpack_digits(const Offsets& offsets, double scale, double* out);
/// Writes the words of a broken line from index `first` on.
void draw_line(std::size_t first, std::span<const LinePiece> pieces, std::uint64_t slope,
               std::uint64_t* words);
/// Replaces each word by the sum of `first` and the words before it.
void add_up_steps(std::uint64_t first, std::size_t count, std::uint64_t* words);

/// Each value is its word, a signed number below 2^51, divided by `scale`.
void values_of_digits(const std::uint64_t* words, std::size_t count, double scale, double* out);
/// Each value has the bits of its word, shifted left.
void values_of_bits(const std::uint64_t* words, std::size_t count, unsigned shift, double* out);
void add_to_bits(const std::uint64_t* corrections, std::size_t count, double* values);

}  // namespace sketchcar
