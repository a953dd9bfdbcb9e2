#pragma once

#include <bit>

#include "precompute/encoding/byte_stream.h"

// What Prometheus's chunks of floats and of histograms share.

namespace sketchcar {

/// Reads the highest bit of each byte first. Past the end it reads zeros, so one check at the end is enough.
class BitReader {
 public:
  BitReader(const std::uint8_t* bytes, std::size_t size) : bytes_(bytes), size_(size) {}

  bool has_overrun() const { return position_ > 8 * size_; }
  void skip(unsigned bits) { position_ += bits; }

  /// At least the next 57 bits, at the top of a word.
  std::uint64_t peek() const {
    const std::size_t at = position_ / 8;
    std::uint64_t word = 0;
    if (at + 8 <= size_) [[likely]] {
      word = load_word(bytes_ + at);
    } else {
      for (std::size_t i = at; i < size_; ++i) word |= std::uint64_t{bytes_[i]} << (8 * (i - at));
    }
    return __builtin_bswap64(word) << (position_ % 8);
  }

  /// Requires 1 to 64 bits.
  std::uint64_t read(unsigned bits) {
    if (bits <= 57) return read_short(bits);
    const std::uint64_t high = read_short(bits - 32);
    return high << 32 | read_short(32);
  }

  /// Likewise, in two's complement. The range ends one higher than is usual.
  std::uint64_t read_signed(unsigned bits) {
    const std::uint64_t value = read(bits);
    return bits < 64 && value > std::uint64_t{1} << (bits - 1) ? value - (std::uint64_t{1} << bits) : value;
  }

 private:
  std::uint64_t read_short(unsigned bits) {
    const std::uint64_t value = peek() >> (64 - bits);
    skip(bits);
    return value;
  }

  const std::uint8_t* bytes_;
  std::size_t size_;
  std::size_t position_ = 0;
};

/// Each value is stored as the bits in which it differs from the one before, within a window that lasts
/// until the next is declared.
class ValueReader {
 public:
  explicit ValueReader(std::uint64_t first) : bits_(first) {}

  bool is_damaged() const { return is_damaged_; }

  /// `ahead` is at least the next 13 bits of `in`.
  double next(BitReader& in, std::uint64_t ahead) {
    if (ahead >> 63 == 0) {
      in.skip(1);
      return std::bit_cast<double>(bits_);
    }
    if (ahead >> 62 == 0b11) {
      const auto leading_zeros = static_cast<unsigned>(ahead >> 57) & 31;
      width_ = (static_cast<unsigned>((ahead >> 51) - 1) & 63) + 1;  // Zero stands for 64.
      is_damaged_ |= leading_zeros + width_ > 64;
      shift_ = (64 - leading_zeros - width_) & 63;
      in.skip(5 + 6);
    }
    in.skip(2);
    bits_ ^= in.read(width_) << shift_;
    return std::bit_cast<double>(bits_);
  }

 private:
  std::uint64_t bits_;
  unsigned width_ = 64;
  unsigned shift_ = 0;
  bool is_damaged_ = false;
};

}  // namespace sketchcar
