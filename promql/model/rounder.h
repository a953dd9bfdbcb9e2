#pragma once

#include <bit>
#include <cstdint>

namespace sketchcar {

/// Adding this rounds a number below 2^51 to an integer, and leaves that in the low bits. It converts both
/// ways in vector registers, which AVX2 has no instruction for.
constexpr double kRounder = 0x1.8p52;

/// Exact below 2^51.
[[gnu::always_inline]] inline double as_double(std::int64_t whole) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(kRounder) + static_cast<std::uint64_t>(whole)) -
         kRounder;
}

}  // namespace sketchcar
