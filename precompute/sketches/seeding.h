#pragma once

#include <cstdint>

namespace sketchcar {

/// SplitMix64's output function (Steele, Lea and Flood, 2014): a bijection that spreads every bit.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// A seed that is as good as independent of `seed` and of those for other salts. Stored sketches depend on
/// it.
constexpr std::uint64_t derive_seed(std::uint64_t seed, std::uint64_t salt) {
  return scramble(scramble(seed) + (salt + 1) * 0x9e3779b97f4a7c15);
}

}  // namespace sketchcar
