#pragma once

#include <cstddef>
#include <cstdint>

namespace sketchcar {

// The inner loops of decoding, in the widest vectors that the processor has. Each may touch kSpareWords words
// past the `count` that it is given. All integer arithmetic wraps.

constexpr std::size_t kSpareWords = 8;

/// Adding this rounds a number below 2^51 to an integer, and leaves that in the low bits. It converts both
/// ways in vector registers, which AVX2 has no instruction for.
constexpr double kRounder = 0x1.8p52;

/// Adds `reference` to each offset of `width` bits. Reads up to eight bytes past the last.
void unpack_offsets(const std::uint8_t* packed, std::size_t count, unsigned width, std::uint64_t reference,
                    std::uint64_t* out);
/// Adds first + slope * index to each word.
void add_line(std::uint64_t first, std::uint64_t slope, std::size_t count, std::uint64_t* words);
/// Replaces each word by the sum of `first` and the words before it.
void add_up_steps(std::uint64_t first, std::size_t count, std::uint64_t* words);

/// Each value is its word, a signed number below 2^51, divided by `scale`.
void values_of_digits(const std::uint64_t* words, std::size_t count, double scale, double* out);
/// Each value has the bits of its word, shifted left.
void values_of_bits(const std::uint64_t* words, std::size_t count, unsigned shift, double* out);
void add_to_bits(const std::uint64_t* corrections, std::size_t count, double* values);

}  // namespace sketchcar
